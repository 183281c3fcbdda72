supervisor_sources = files('amend.c', 'budget.c', 'clean_copy.c', 'deadlines.c', 'episode.c', 'events.c', 'journal.c',
  'key.c', 'meter.c', 'operation.c', 'plan.c', 'queue.c', 'quota.c', 'quote.c', 'recover.c', 'reset.c', 'resource.c',
  'run.c', 'run_advance.c', 'run_claim.c', 'run_plan.c', 'run_progress.c', 'run_work.c', 'save.c', 'settings.c',
  'snapshots.c', 'standing.c', 'start.c', 'supervisor.c', 'verify.c', 'window.c', 'workspace.c')
supervisor = declare_dependency(
  link_with: static_library('supervisor', supervisor_sources, dependencies: store),
  dependencies: store,
)

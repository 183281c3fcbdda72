# Each module may use only those before it.
supervisor_sources = files(
  'core.c',
  'journal/journal.c',
  'accounts/keys.c', 'accounts/settings.c', 'accounts/use.c', 'accounts/workspaces.c',
  'leases/archives.c', 'leases/aside.c', 'leases/description.c',
  'leases/pause.c', 'leases/ready.c', 'leases/shutdown.c',
  'leases/changes.c', 'leases/disk.c', 'leases/episode.c', 'leases/figures.c', 'leases/holdings.c', 'leases/images.c',
  'leases/lease.c', 'leases/meter.c', 'leases/network.c', 'leases/operation.c', 'leases/queue.c', 'leases/quote.c',
  'leases/recordings.c', 'leases/recover.c', 'leases/review.c', 'leases/start.c', 'leases/verify.c',
  'runs/advance.c', 'runs/plan.c', 'runs/progress.c', 'runs/run.c', 'runs/work.c',
  'supervisor.c',
)
supervisor = declare_dependency(
  link_with: static_library('supervisor', supervisor_sources, dependencies: store),
  dependencies: store,
)

supervisor_sources = files('amend.c', 'deadlines.c', 'journal.c', 'meter.c', 'operation.c', 'recover.c', 'reset.c',
  'resource.c', 'save.c', 'settings.c', 'start.c', 'supervisor.c', 'workspace.c')
supervisor = declare_dependency(
  link_with: static_library('supervisor', supervisor_sources, dependencies: store),
  dependencies: store,
)

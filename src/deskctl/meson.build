# What needs no daemon is a library, for the unit tests.
deskctl_parts = declare_dependency(
  link_with: static_library('deskctl_parts',
    files('cell.c', 'exit_status.c', 'quantity.c', 'table.c', 'value.c'),
    dependencies: base,
  ),
  include_directories: include_directories('.'),
  dependencies: base,
)

programs += {
  'deskctl': {
    'sources': files(
      'api.c', 'arguments.c', 'client.c', 'help.c', 'main.c', 'output.c', 'resource.c', 'saved_file.c', 'upgrade.c',
      'verb_table.c',
      'verbs/backup.c', 'verbs/close.c', 'verbs/cp.c', 'verbs/desktop.c', 'verbs/doctor.c', 'verbs/exec.c',
      'verbs/forward.c', 'verbs/image.c', 'verbs/input.c', 'verbs/label.c', 'verbs/lease.c', 'verbs/limits.c',
      'verbs/prices.c', 'verbs/screenshot.c', 'verbs/state.c', 'verbs/status.c', 'verbs/usage.c', 'verbs/view.c',
      'verbs/workspace.c',
    ),
    'dependencies': [deskctl_parts, dependency('libcurl')],
  },
}

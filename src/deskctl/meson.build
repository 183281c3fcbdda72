# What needs no daemon is a library, for the unit tests.
deskctl_parts = declare_dependency(
  link_with: static_library('deskctl_parts',
    files('cell.c', 'exit_status.c', 'limit_value.c', 'quantity.c', 'shell_word.c', 'table.c', 'task_file.c', 'value.c'),
    dependencies: policy,
  ),
  include_directories: include_directories('.'),
  dependencies: policy,
)

programs += {
  'deskctl': {
    'sources': files(
      'api.c', 'arguments.c', 'choices.c', 'client.c', 'help.c', 'limit_table.c', 'lines.c', 'main.c', 'output.c',
      'quote.c', 'resource.c', 'run_report.c', 'run_watch.c', 'saved_file.c', 'upgrade.c', 'verb_table.c',
      'verbs/backup.c', 'verbs/close.c', 'verbs/cp.c', 'verbs/desktop.c', 'verbs/doctor.c', 'verbs/episodes.c',
      'verbs/exec.c', 'verbs/forward.c', 'verbs/history.c', 'verbs/image.c', 'verbs/input.c', 'verbs/keys.c',
      'verbs/label.c', 'verbs/lease.c', 'verbs/limits.c', 'verbs/metrics.c', 'verbs/prices.c', 'verbs/run.c', 'verbs/runs.c',
      'verbs/screenshot.c', 'verbs/state.c', 'verbs/status.c', 'verbs/switches.c', 'verbs/usage.c', 'verbs/view.c',
      'verbs/workspace.c',
    ),
    'dependencies': [deskctl_parts, dependency('libcurl')],
  },
}

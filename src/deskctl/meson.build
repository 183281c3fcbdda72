# Each folder may use only those before it. All before `export` is a library, for the unit tests.
deskctl_dependencies = [policy, dependency('libcurl'), compiler.find_library('m')]
deskctl_parts = declare_dependency(
  link_with: static_library('deskctl_parts',
    files(
      'values/cell.c', 'values/network.c', 'values/quantity.c', 'values/value.c',
      'output/output.c', 'output/table.c',
      'client/api.c', 'client/command.c', 'client/http.c', 'client/stream.c', 'client/waiting.c',
      '../tree/replace.c',
    ),
    dependencies: deskctl_dependencies,
  ),
  include_directories: include_directories('.'),
  dependencies: deskctl_dependencies,
)

dataset_card = custom_target(
  input: '../../contrib/python/deskd/dataset_card.md',
  output: 'dataset_card.c',
  command: [embed, 'dataset_card', '@INPUT@'],
  capture: true,
)

programs += {'deskctl': {
  'sources': [dataset_card] + files(
    'export/dataset.c', 'export/rows.c',
    'verbs/access.c', 'verbs/archives.c', 'verbs/aside.c', 'verbs/cost.c', 'verbs/cp.c', 'verbs/desktops.c',
    'verbs/doctor.c', 'verbs/episodes.c', 'verbs/exec.c', 'verbs/export.c', 'verbs/forward.c', 'verbs/host.c',
    'verbs/image_build.c', 'verbs/images.c', 'verbs/leases.c', 'verbs/network.c', 'verbs/pause.c',
    'verbs/recordings.c', 'verbs/run_report.c', 'verbs/runs.c', 'verbs/screen.c', 'verbs/shell.c', 'verbs/spend_cap.c',
    'verbs/table.c', 'verbs/verb.c', 'verbs/views.c', 'verbs/workspaces.c',
    'arguments/choices.c', 'arguments/help.c', 'arguments/parse.c',
    'main.c', '../tree/pack.c', '../tree/unpack.c',
  ),
  'dependencies': deskctl_parts,
}}

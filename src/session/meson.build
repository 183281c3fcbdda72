session_dependencies = [policy, guest, dependency('xkbcommon')]
session = declare_dependency(
  link_with: static_library('session',
    files('batch.c', 'buffers.c', 'call.c', 'draft.c', 'exec.c', 'files.c', 'forms.c', 'shell.c'),
    dependencies: session_dependencies,
  ),
  dependencies: session_dependencies,
)

session_dependencies = [policy, guest, dependency('xkbcommon')]
session = declare_dependency(
  link_with: static_library('session',
    files('anthropic.c', 'batch.c', 'call.c', 'draft.c', 'exec.c', 'fields.c', 'files.c', 'keys.c', 'openai.c', 'shell.c'),
    dependencies: session_dependencies,
  ),
  dependencies: session_dependencies,
)

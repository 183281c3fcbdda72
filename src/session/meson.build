session_dependencies = [policy, guest, dependency('xkbcommon')]
session = declare_dependency(
  link_with: static_library('session',
    files(
      'forms/actions.c', 'forms/anthropic.c', 'forms/draft.c', 'forms/gemini.c', 'forms/keys.c', 'forms/literal.c',
      'forms/openai.c', 'forms/pyautogui.c',
      'accessibility.c', 'batch.c', 'buffers.c', 'call.c', 'exec.c', 'files.c', 'release.c', 'shell.c', 'transcript.c',
    ),
    dependencies: session_dependencies,
  ),
  dependencies: session_dependencies,
)

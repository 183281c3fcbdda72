inside_dependencies = [dependency('xkbcommon')]
inside_sources = [
  files(
    'action.c', 'anthropic.c', 'batch.c', 'download.c', 'exec.c', 'exec_stream.c', 'flow.c', 'grants.c', 'keys.c',
    'listing.c', 'openai.c', 'screenshot.c', 'tunnel.c', 'upload.c', 'viewer.c',
  ),
  custom_target(
    input: files('viewer/viewer.css', 'viewer/viewer.html', 'viewer/viewer.js', 'viewer/viewer.svg'),
    output: 'viewer_files.c',
    command: [embed, 'viewer_files', '@INPUT@'],
    capture: true,
  ),
]

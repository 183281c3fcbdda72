inside_sources = [
  files('call.c', 'exec.c', 'files.c', 'grants.c', 'screen.c', 'tunnel.c', 'viewer.c'),
  custom_target(
    input: files('viewer/viewer.css', 'viewer/viewer.html', 'viewer/viewer.js', 'viewer/viewer.svg'),
    output: 'viewer_files.c',
    command: [embed, 'viewer_files', '@INPUT@'],
    capture: true,
  ),
]

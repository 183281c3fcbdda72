# The agent runs in guests whose libraries are not the host's, so it is static. Its bytes are part of an image's recipe,
# so they are the same in every kind of build.
programs += {'deskd-agent': {
  'sources': files(
    'command.c', 'display.c', 'exec.c', 'loop.c', 'main.c', 'ready.c', 'refresh.c', 'session.c', 'upgrade.c',
    '../base/error.c', '../base/memory.c', '../base/text.c', '../guest/wire.c',
  ),
  'include_directories': headers,
  'dependencies': [
    dependency('jansson', static: true),
    dependency('xcb-xtest', static: true),
    meson.get_compiler('c').find_library('unistring', static: true),
  ],
  'c_args': ['-fno-sanitize=all'],
  'link_args': ['-fno-sanitize=all', '-static', '-s'],
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2', 'debug=false'],
}}

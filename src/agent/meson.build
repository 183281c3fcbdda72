# The agent runs in guests whose libraries are not the host's, so it is static. Its bytes are part of an image's recipe,
# so they are the same in every kind of build.
programs += {'deskd-agent': {
  'sources': files(
    'account.c', 'bundle.c', 'command.c', 'connect.c', 'display.c', 'exec.c', 'input.c', 'keyboard.c', 'listing.c',
    'loop.c', 'main.c', 'pack.c', 'path.c', 'processes.c', 'program.c', 'read.c', 'ready.c', 'refresh.c', 'rest.c',
    'servers.c', 'session.c', 'settle.c', 'shelter.c', 'unpack.c', 'upgrade.c', 'windows.c', 'write.c',
    '../base/byte_queue.c', '../base/error.c', '../base/memory.c', '../base/text.c', '../guest/wire.c',
  ),
  'include_directories': headers,
  'dependencies': [
    dependency('jansson', static: true),
    meson.get_compiler('c').find_library('xcb-damage', static: true),
    meson.get_compiler('c').find_library('xcb-res', static: true),
    dependency('libxxhash', static: true),
    dependency('xcb-xtest', static: true),
    meson.get_compiler('c').find_library('unistring', static: true),
  ],
  'c_args': ['-fno-sanitize=all'],
  'link_args': ['-fno-sanitize=all', '-static', '-s'],
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2', 'debug=false'],
}}

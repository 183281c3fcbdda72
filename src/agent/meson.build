agent_sources = files(
  'accessibility.c', 'account.c', 'atspi.c', 'bundle.c', 'bus.c', 'child.c', 'command.c', 'connect.c', 'display.c',
  'environment.c', 'exec.c', 'files.c', 'folders.c', 'hiding.c', 'input.c', 'inspect.c', 'keyboard.c',
  'login.c', 'loop.c', 'machine.c', 'main.c', 'program.c', 'properties.c', 'relay.c', 'session.c',
  'settle.c', 'terminal.c', 'unused.c',
  '../tree/pack.c', '../tree/replace.c', '../tree/unpack.c',
  '../base/byte_queue.c', '../base/error.c', '../base/memory.c', '../base/text.c', '../guest/wire.c',
)
agent_dependencies = [
  dependency('jansson', static: true),
  dependency('dbus-1', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  compiler.find_library('dbus-1', static: true),
  declare_dependency(link_args: ['-Wl,--wrap=getpwnam_r', '-Wl,--wrap=getpwuid_r']),
  compiler.find_library('xcb-damage', static: true),
  compiler.find_library('xcb-res', static: true),
  dependency('libxxhash', static: true),
  dependency('xcb-xtest', static: true),
  dependency('xau', static: true),
  compiler.find_library('unistring', static: true),
]

# The agent runs in guests whose libraries are not the host's, so it is static. Its bytes are part of an image's recipe,
# so they are the same in every kind of build.
programs += {'deskd-agent': {
  'sources': agent_sources,
  'include_directories': headers,
  'dependencies': agent_dependencies,
  'c_args': ['-fno-sanitize=all'],
  'link_args': ['-fno-sanitize=all', '-static', '-s'],
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2', 'debug=false'],
}}

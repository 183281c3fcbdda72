guest = declare_dependency(
  link_with: static_library('guest',
    files('call.c', 'channel.c', 'exec.c', 'machine.c', 'wire.c'),
    dependencies: base,
  ),
  dependencies: base,
)

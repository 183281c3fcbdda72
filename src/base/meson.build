base_dependencies = [jansson, libsodium, libsystemd, threads, meson.get_compiler('c').find_library('unistring')]
base = declare_dependency(
  link_with: static_library('base',
    files('byte_queue.c', 'descriptors.c', 'error.c', 'id.c', 'index.c', 'log.c', 'memory.c', 'text.c', 'timestamp.c', 'workers.c'),
    include_directories: headers,
    dependencies: base_dependencies,
  ),
  include_directories: headers,
  dependencies: base_dependencies,
)

# It is loaded into QEMU, which has no sanitizer's runtime.
preload = {
  'sources': files('library.c', 'memory.c', 'peers.c', 'preload.c', '../base/descriptors.c'),
  'gnu_symbol_visibility': 'hidden',
  'include_directories': headers,
  'dependencies': threads,
  'name_prefix': '',
  'c_args': ['-fno-sanitize=all'],
  'link_args': ['-fno-sanitize=all'],
  'override_options': ['b_sanitize=none', 'b_coverage=false'],
}

unit_support = declare_dependency(
  link_with: static_library('unit_support', 'support.c', dependencies: [criterion, base]),
  include_directories: include_directories('.'),
  dependencies: [criterion, base],
)

# One Criterion program for each folder of src that has unit tests, and Node.js for the console.
foreach folder : ['base', 'policy', 'store', 'guest', 'gateway', 'vm', 'session', 'http', 'api', 'console', 'deskd', 'deskctl']
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

# What a host can run, for programs that do not link libvirt.
vm_platform = declare_dependency(
  link_with: static_library('vm_platform', files('platform.c'), dependencies: base),
  dependencies: base,
)

vm_dependencies = [
  guest,
  vm_platform,
  dependency('libisal'),
  dependency('libpng'),
  dependency('libturbojpeg'),
  dependency('libvirt'),
  dependency('libvirt-qemu'),
  dependency('libxml-2.0', include_type: 'system'),
  dependency('libxxhash'),
  meson.get_compiler('c').find_library('yuv'),
]
vm = declare_dependency(
  link_with: static_library('vm',
    files(
      # Files and formats.
      'base.c', 'files.c', 'images.c', 'layer.c', 'manifest.c', 'memo.c', 'pages.c', 'picture.c',
      # libvirt and QEMU, in calls that block.
      'account.c', 'domain_xml.c', 'driver.c', 'monitor.c', 'process.c', 'qemu.c', 'reach.c', 'snapshot.c',
      'unclaimed.c',
      # The Hypervisor, on the event loop.
      'capture.c', 'host.c', 'kept.c', 'catalog.c', 'link.c', 'machine.c', 'pool.c', 'screenshot.c',
      'spares.c', 'start.c',
    ),
    dependencies: vm_dependencies,
  ),
  dependencies: vm_dependencies,
)

# With the private headers, as "vm/NAME.h", for deskd-warm and the tests.
vm_internals = declare_dependency(dependencies: vm, include_directories: include_directories('..'))

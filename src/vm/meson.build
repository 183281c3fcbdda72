# Three layers, each a library that may use only those before it. Private headers are included as "vm/LAYER/NAME.h".
vm_headers = declare_dependency(include_directories: include_directories('..'))

# What a host can run, for programs that link nothing else of this.
vm_platform = declare_dependency(
  link_with: static_library('vm_platform', files('files/platform.c'), dependencies: base),
  dependencies: base,
)

# Files and formats.
vm_needs = [
  vm_platform,
  jansson,
  threads,
  dependency('libarchive'),
  dependency('libisal'),
  dependency('libpng'),
  dependency('libturbojpeg'),
  dependency('libxxhash'),
  dependency('libzstd'),
  compiler.find_library('yuv'),
]
vm_sources = files('files/archive_header.c', 'files/archive_reader.c', 'files/archive_writer.c',
  'files/files.c', 'files/folder_use.c', 'files/hardware.c', 'files/images.c', 'files/layer.c', 'files/manifest.c',
  'files/picture.c', 'files/room.c')
vm_files = declare_dependency(link_with: static_library('vm_files', vm_sources, dependencies: vm_needs), dependencies: vm_needs)

# libvirt and QEMU, in calls that block.
vm_needs = [
  vm_files,
  network_rules,
  dependency('libvirt'),
  dependency('libvirt-qemu'),
  dependency('libxml-2.0', include_type: 'system'),
]
vm_sources = files('qemu/account.c', 'qemu/board.c', 'qemu/chain.c', 'qemu/domain_xml.c', 'qemu/driver.c',
  'qemu/gateway.c', 'qemu/memory.c', 'qemu/monitor.c', 'qemu/moved.c', 'qemu/page_set.c', 'qemu/pages.c',
  'qemu/preload.c', 'qemu/process.c', 'qemu/qemu.c', 'qemu/qmp.c',
  'qemu/ram.c', 'qemu/sharing.c', 'qemu/snapshot.c')
vm_qemu = declare_dependency(
  link_with: static_library('vm_qemu', vm_sources, dependencies: [vm_needs, vm_headers]),
  dependencies: vm_needs,
)

# The Hypervisor, on the event loop.
vm_needs = [vm_qemu, guest]
vm_sources = files('host/archives.c', 'host/catalog.c', 'host/connection.c', 'host/descriptions.c',
  'host/deadline.c', 'host/disk.c', 'host/host.c',
  'host/machine.c', 'host/network.c', 'host/pool.c', 'host/snapshots.c', 'host/spares.c', 'host/start.c',
  'host/unpack.c', 'host/working_set.c')
vm = declare_dependency(
  link_with: static_library('vm_host', vm_sources, dependencies: [vm_needs, vm_headers]),
  dependencies: vm_needs,
)

vm_internals = [vm, vm_headers]

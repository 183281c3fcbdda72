test('vm', executable('test-vm',
  files(
    'fixture.c',
    'files/test_hardware.c', 'files/test_images.c', 'files/test_layer.c', 'files/test_manifest.c', 'files/test_picture.c',
    'files/test_folder_use.c', 'files/test_room.c',
    'qemu/test_board.c', 'qemu/test_domain_xml.c', 'qemu/test_page_set.c', 'qemu/test_pages.c',
    'qemu/test_process.c', 'qemu/test_sharing.c', '../../../src/preload/library.c', '../../../src/preload/memory.c',
    'host/test_catalog.c', 'host/test_pool.c', 'host/test_unpack.c',
  ),
  c_args: '-DGOLDEN_DIR="@0@"'.format(meson.current_source_dir() / 'golden'),
  dependencies: [criterion, vm_internals],
))

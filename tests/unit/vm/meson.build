test('vm', executable('test-vm',
  files('base.c', 'catalog.c', 'domain_xml.c', 'fixture.c', 'images.c', 'manifest.c', 'pages.c', 'picture.c', 'pool.c',
    'process.c'),
  c_args: '-DGOLDEN_DIR="@0@"'.format(meson.current_source_dir() / 'golden'),
  dependencies: [criterion, vm_internals],
))

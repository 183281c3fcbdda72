test('store', executable('test_store',
  files('fixture.c', 'test_formats.c', 'test_recordings.c', 'test_store.c'),
  dependencies: [unit_support, store],
))

test('base', executable('test_base',
  files('test_error.c', 'test_id.c', 'test_index.c', 'test_log.c', 'test_memory.c', 'test_text.c', 'test_timestamp.c', 'test_workers.c'),
  dependencies: [criterion, base],
))

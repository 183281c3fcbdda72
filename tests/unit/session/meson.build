test('session',
  executable('test_session',
    files('test_accessibility.c', 'test_buffers.c', 'test_calls.c', 'test_forms.c', 'test_listing.c', 'test_release.c'),
    dependencies: [agent_bench, session],
  ),
  timeout: 120,
)

test('guest',
  executable('test_guest',
    files('bench.c', 'test_agent.c', 'test_channel.c', 'test_exec.c', 'test_wire.c'),
    dependencies: [criterion, guest],
  ),
  env: {'DESKD_AGENT': deskd_agent.full_path()},
  depends: deskd_agent,
  timeout: 120,
)

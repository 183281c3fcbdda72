# The agent that is shipped is static, which rules out sanitizers. These tests run the same sources, linked dynamically
# and with the build's sanitizers. It takes the shipped one's place in the channel, which would otherwise replace it.
host_agent = executable('host-agent', agent_sources,
  include_directories: headers,
  dependencies: agent_dependencies,
  c_args: ['-DWIRE_BUNDLE_PATH="bundle"', '-fno-sanitize-recover=all'],
  override_options: get_option('b_sanitize').contains('address') ? [] : ['b_sanitize=none'],
)
agent_bench = declare_dependency(
  sources: [
    files('bench.c'),
    custom_target(input: host_agent, output: 'host_agent.c', command: [embed, 'current_agent', '@INPUT@'], capture: true),
  ],
  include_directories: include_directories('.'),
  dependencies: [criterion, guest],
)

test('guest',
  executable('test_guest',
    files('test_agent.c', 'test_bundle.c', 'test_channel.c', 'test_exec.c', 'test_wire.c'),
    dependencies: agent_bench,
  ),
  timeout: 120,
)

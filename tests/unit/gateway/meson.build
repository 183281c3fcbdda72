test('gateway', executable('test_gateway',
  files('fixture.c', 'test_dial.c', 'test_dns.c', 'test_frame.c', 'test_proxy.c', 'test_relay.c', 'test_site.c'),
  gateway_carrier,
  dependencies: [unit_support, gateway_parsers],
  link_args: '-Wl,--wrap=connect',
))

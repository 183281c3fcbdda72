test('gateway', executable('test_gateway',
  files('test_dns.c', 'test_frame.c', 'test_proxy.c', 'test_site.c'),
  dependencies: [unit_support, gateway_parsers],
))

gateway_base = [base, network_rules, compiler.find_library('http_parser')]

# What reads the bytes of a guest or a proxy.
gateway_parsers = declare_dependency(
  link_with: static_library('gateway_parsers',
    files('dns.c', 'frame.c', 'proxy.c', 'site.c', 'site_http.c', 'site_tls.c'),
    dependencies: gateway_base,
  ),
  include_directories: include_directories('.'),
  dependencies: gateway_base,
)

programs += {
  'deskd-gateway': {
    'sources': files('board.c', 'confine.c', 'connections.c', 'dial.c', 'inside.c', 'link.c', 'loop.c', 'main.c',
      'names.c', 'relay.c', 'resolver.c', 'route.c'),
    'dependencies': [gateway_parsers, dependency('libcares'), dependency('libseccomp')],
  },
}

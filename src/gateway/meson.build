gateway_base = [base, network_rules, compiler.find_library('http_parser')]

# What reads the bytes of a guest or a proxy.
gateway_parsers = declare_dependency(
  link_with: static_library('gateway_parsers',
    files('dns.c', 'frame.c', 'proxy.c', 'site.c', 'site_answers.c', 'site_http.c', 'site_tls.c'),
    dependencies: gateway_base,
  ),
  include_directories: include_directories('.'),
  dependencies: gateway_base,
)

# What judges, dials and carries one connection, given a resolver. It needs no namespace.
gateway_carrier = files('board.c', 'dial.c', 'loop.c', 'pace.c', 'relay.c', 'route.c')

programs += {
  'deskd-gateway': {
    'sources': gateway_carrier + files('confine.c', 'connections.c', 'inside.c', 'link.c', 'listeners.c', 'main.c',
      'names.c', 'resolver.c'),
    'dependencies': [gateway_parsers, dependency('libcares'), dependency('libseccomp')],
  },
}

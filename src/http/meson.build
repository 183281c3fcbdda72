# libmicrohttpd, and nothing of deskd.
http_dependencies = [base, dependency('libmicrohttpd')]
http = declare_dependency(
  link_with: static_library('http', files('exchange.c', 'peers.c', 'server.c', 'upgrade.c'), dependencies: http_dependencies),
  dependencies: http_dependencies,
)

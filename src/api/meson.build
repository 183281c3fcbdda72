subdir('inside')

api_dependencies = [supervisor, guest, dependency('libmicrohttpd'), inside_dependencies]
api = declare_dependency(
  link_with: static_library('api',
    inside_sources,
    files(
      'assets.c', 'csv.c', 'dispatch.c', 'exchange.c', 'fields.c', 'idempotency.c', 'labels.c', 'listener.c',
      'lookup.c', 'paging.c', 'remote.c', 'render.c', 'respond.c', 'routes.c', 'server.c', 'stream.c',
      'routes/backup.c', 'routes/desktops.c', 'routes/host.c', 'routes/images.c', 'routes/ledger.c', 'routes/limits.c',
      'routes/listing.c', 'routes/prices.c', 'routes/resources.c', 'routes/usage.c',
      'routes/workspaces.c',
    ),
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)

api_dependencies = [supervisor, guest, dependency('libmicrohttpd')]
api = declare_dependency(
  link_with: static_library('api',
    files(
      'csv.c', 'dispatch.c', 'fields.c', 'idempotency.c', 'labels.c', 'listener.c', 'lookup.c', 'paging.c', 'render.c', 'respond.c',
      'routes.c', 'server.c',
      'routes/backup.c', 'routes/desktops.c', 'routes/exec.c', 'routes/host.c', 'routes/images.c', 'routes/ledger.c', 'routes/limits.c',
      'routes/listing.c', 'routes/prices.c', 'routes/resources.c', 'routes/screenshot.c', 'routes/usage.c',
      'routes/workspaces.c',
    ),
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)

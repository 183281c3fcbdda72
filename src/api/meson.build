subdir('inside')

openapi_source = custom_target(
  input: files('../../docs/openapi.json'),
  output: 'openapi_files.c',
  command: [embed, 'openapi_files', '@INPUT@'],
  capture: true,
)

api_dependencies = [supervisor, session, dependency('libmicrohttpd')]
api = declare_dependency(
  link_with: static_library('api',
    console_sources,
    inside_sources,
    openapi_source,
    files(
      'assets.c', 'audit.c', 'auth.c', 'dispatch.c', 'exchange.c', 'idempotency.c', 'labels.c',
      'limit_fields.c', 'listener.c', 'lookup.c', 'paging.c', 'peers.c', 'remote.c', 'render.c', 'render_run.c',
      'respond.c', 'routes.c', 'scoring.c', 'server.c', 'stream.c',
      'routes/adjustments.c', 'routes/backup.c', 'routes/console.c', 'routes/desktops.c', 'routes/episodes.c',
      'routes/events.c', 'routes/history.c', 'routes/host.c', 'routes/images.c', 'routes/keys.c', 'routes/ledger.c',
      'routes/limits.c', 'routes/listing.c', 'routes/openapi.c', 'routes/prices.c', 'routes/prometheus.c',
      'routes/resources.c', 'routes/run_request.c', 'routes/runs.c', 'routes/sign_in.c', 'routes/start.c',
      'routes/switches.c', 'routes/usage.c', 'routes/window.c', 'routes/workspaces.c',
    ),
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)

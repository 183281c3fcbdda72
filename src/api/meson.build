embedded_sources = [console_sources]
foreach table, inputs : {
  'openapi_files': files('../../docs/openapi.json'),
  'viewer_files': files(
    'viewer/call.js', 'viewer/keyboard.js', 'viewer/mouse.js', 'viewer/outbox.js', 'viewer/time_left.js',
    'viewer/viewer.css', 'viewer/viewer.html', 'viewer/viewer.js', 'viewer/viewer.svg',
  ),
}
  embedded_sources += custom_target(input: inputs, output: table + '.c', command: [embed, table, '@INPUT@'], capture: true)
endforeach

api_dependencies = [recorder, session, http]
api = declare_dependency(
  link_with: static_library('api',
    embedded_sources,
    files(
      'api.c', 'body.c', 'dispatch.c', 'form.c', 'idempotency.c', 'lookup.c', 'paging.c', 'request.c', 'respond.c',
      'senders.c', 'show.c', 'view.c',
      'auth/callers.c', 'auth/grants.c', 'auth/keys.c', 'auth/sign_in.c',
      'routes/accessibility.c', 'routes/archives.c', 'routes/aside.c',
      'routes/audit.c', 'routes/desktops.c', 'routes/episodes.c', 'routes/events.c', 'routes/exec.c', 'routes/files.c',
      'routes/grants.c', 'routes/host.c', 'routes/images.c', 'routes/inside.c', 'routes/keys.c',
      'routes/labels.c', 'routes/ledger.c',
      'routes/limit_fields.c', 'routes/limits.c', 'routes/metrics.c', 'routes/network.c', 'routes/prices.c',
      'routes/queue.c', 'routes/recordings.c', 'routes/runs.c', 'routes/scoring.c', 'routes/screen.c', 'routes/starts.c',
      'routes/steps.c', 'routes/streams.c',
      'routes/tables.c', 'routes/task_file.c', 'routes/viewer.c', 'routes/workspaces.c',
    ),
    dependencies: api_dependencies,
  ),
  dependencies: api_dependencies,
)

# docs/meson.build runs these two.
write_openapi = executable('write-openapi', 'openapi/write.c', dependencies: api)
openapi_base = files('openapi/base.json')

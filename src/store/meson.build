store_dependencies = [policy, dependency('sqlite3')]
store = declare_dependency(
  link_with: static_library('store',
    files('batch.c', 'commit.c', 'copy.c', 'events.c', 'limits.c', 'load.c', 'open.c', 'queries.c', 'recording_queries.c',
      'recordings.c', 'reports.c', 'schema.c', 'statement.c', 'table.c', 'tables.c', 'threads.c', 'usage.c'),
    dependencies: store_dependencies,
  ),
  dependencies: store_dependencies,
)

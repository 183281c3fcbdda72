test('deskctl',
  executable('test_deskctl',
    files('test_cell.c', 'test_exit_status.c', 'test_http.c', 'test_limit_value.c', 'test_network.c',
      'test_quantity.c', 'test_table.c', 'test_value.c'),
    c_args: '-DQUANTITIES="@0@"'.format(meson.project_source_root() / 'tests/unit/quantities.json'),
    dependencies: [criterion, deskctl_parts],
  ),
)

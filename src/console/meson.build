# One table of embedded files for each folder.
console_tables = {
  'console_files': files(
    'api.js', 'banners.js', 'base.css', 'connection.js',
    'consequences.js', 'dialog.js', 'dom.js', 'edit_dialog.js', 'events.js',
    'fields.js', 'form.js', 'format.js', 'forms.css', 'icon.svg', 'icons.js', 'index.html', 'limit_meters.js',
    'limit_table.js', 'live.js', 'main.js', 'once.js', 'pace.js', 'page.js', 'pictures.js', 'quoted_dialog.js',
    'routes.js', 'secret.js', 'session.js', 'shell.css', 'shell.js', 'shortcuts.js', 'sign_in.js', 'silence.js', 'table.js',
    'theme.js', 'thumbnails.js', 'toast.js', 'units.js', 'waiting.js', 'widgets.css', 'widgets.js',
    'workspace_picker.js',
  ),
  'console_pages': files(
    'pages/aside.js', 'pages/audit_changes.js',
    'pages/audit.js', 'pages/chart.js', 'pages/closed.js', 'pages/desktop_actions.js', 'pages/desktops.js',
    'pages/host.js', 'pages/host_dialogs.js', 'pages/images.js', 'pages/keys.js',
    'pages/lifetime.js', 'pages/limits.js', 'pages/network.js', 'pages/network_fields.js',
    'pages/pages.css', 'pages/periods.js', 'pages/prices.js',
    'pages/ready.js', 'pages/resources.js', 'pages/run.js',
    'pages/run_dialog.js', 'pages/run_parts.js', 'pages/runs.js', 'pages/share.js', 'pages/start_dialogs.js', 'pages/states.js',
    'pages/episode.css', 'pages/episode.js', 'pages/episodes.js', 'pages/relatives.js', 'pages/replay.js',
    'pages/script_output.js', 'pages/step_view.js', 'pages/step_words.js',
    'pages/usage.js', 'pages/workspace_dialogs.js', 'pages/workspaces.js',
  ),
}

console_sources = []
foreach table, inputs : console_tables
  console_sources += custom_target(input: inputs, output: table + '.c', command: [embed, table, '@INPUT@'], capture: true)
endforeach

test('api', executable('test_api', files('test_forms.c'), dependencies: [criterion, api]))

test('viewer', find_program('node'), args: '--test', workdir: meson.current_source_dir() / 'viewer')

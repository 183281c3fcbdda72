criterion = dependency('criterion')

test('layers', find_program('layers'), args: meson.project_build_root())

subdir('unit')
subdir('fuzz')
subdir('sim')

criterion = dependency('criterion')

subdir('unit')
subdir('fuzz')
subdir('sim')

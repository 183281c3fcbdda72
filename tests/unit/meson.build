# One Criterion program per folder.
subdir('api')
subdir('base')
subdir('core')
subdir('guest')
subdir('vm')
subdir('deskctl')

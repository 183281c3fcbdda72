# One Criterion program per folder.
subdir('base')
subdir('core')
subdir('guest')
subdir('vm')
subdir('deskctl')

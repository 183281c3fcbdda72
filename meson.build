project('deskd', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDESKD_VERSION="@0@"'.format(meson.project_version()),
  '-Wformat=2',
  '-Wimplicit-fallthrough',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  # Callbacks have fixed signatures.
  '-Wno-unused-parameter',
  language: 'c',
)

headers = include_directories('include')

jansson = dependency('jansson')
libsystemd = dependency('libsystemd')
libsodium = dependency('libsodium')
threads = dependency('threads')

# Programs by name, as arguments to executable().
programs = {}

# Each layer is a library that may use only those before it.
subdir('src/base')
subdir('src/policy')
subdir('src/store')
subdir('src/agent')
subdir('src/guest')
subdir('src/vm')
subdir('src/warm')
subdir('src/supervisor')
subdir('src/api')
subdir('src/deskd')
subdir('src/deskctl')
subdir('contrib/image')

# Programs are declared here so that they land side by side at the top of the build folder.
foreach name, program : programs
  set_variable(name.underscorify(), executable(name, kwargs: program, install: true))
endforeach

if get_option('tests')
  subdir('tests')
endif

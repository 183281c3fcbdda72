project('deskd', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized', 'sysconfdir=/etc'],
)

bindir = get_option('prefix') / get_option('bindir')
libexecdir = get_option('prefix') / get_option('libexecdir') / 'deskd'
datadir = get_option('prefix') / get_option('datadir')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDESKD_VERSION="@0@"'.format(meson.project_version()),
  '-DDESKD_LIBEXECDIR="@0@"'.format(libexecdir),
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

compiler = meson.get_compiler('c')
libvirt_under_asan = []
if get_option('b_sanitize').contains('address')
  libvirt_under_asan += declare_dependency(
    sources: files('tests/sanitizer_replies.c'),
    link_args: '-Wl,--export-dynamic-symbol=virJSONValueFromString',
  )
  if compiler.get_id() == 'gcc' and compiler.version().version_compare('<14')
    libvirt_under_asan += declare_dependency(
      sources: files('tests/sanitizer_fork.c', 'tests/sanitizer_tls.c'),
      link_args: '-static-libasan',
    )
  endif
endif

# Programs by name, as arguments to executable().
programs = {}

# Each layer is a library that may use only those before it.
subdir('src/base')
subdir('src/policy')
subdir('src/store')
subdir('src/agent')
subdir('src/guest')
subdir('src/preload')
subdir('src/gateway')
subdir('src/vm')
subdir('src/warm')
subdir('src/supervisor')
subdir('src/recorder')
subdir('src/session')
subdir('src/http')
subdir('src/console')
subdir('src/api')
subdir('src/deskd')
subdir('src/deskctl')
subdir('contrib/image')
subdir('docs')
subdir('units')

# Programs are declared here so that they land side by side at the top of the build folder.
foreach name, program : programs
  folder = name in ['deskd', 'deskctl'] ? bindir : libexecdir
  set_variable(name.underscorify(), executable(name, kwargs: program, install: true, install_dir: folder))
endforeach
shared_module('deskd-preload', kwargs: preload, install: true, install_dir: libexecdir)

# The image builder looks for its files beside itself.
install_symlink('deskd-image-files', pointing_to: datadir / 'deskd' / 'image', install_dir: libexecdir)
install_data('contrib/completion/deskctl.bash', rename: 'deskctl', install_dir: datadir / 'bash-completion' / 'completions')

if get_option('tests')
  subdir('tests')
endif

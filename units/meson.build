unitdir = get_option('prefix') / get_option('unitdir')
# For both units that run deskd.
sandbox = import('fs').read('sandbox').strip()

foreach unit : ['deskd.service', 'deskd-gateway.service', 'deskd-shutdown.service']
  configure_file(
    input: unit + '.in',
    output: unit,
    configuration: {'bindir': bindir, 'libexecdir': libexecdir, 'sandbox': sandbox},
    install_dir: unitdir,
  )
endforeach
install_data('deskd.socket', 'deskd-gateway.socket', install_dir: unitdir)
install_data('end-desktops', install_dir: libexecdir, install_mode: 'rwxr-xr-x')
install_data('deskd.sysusers', rename: 'deskd.conf', install_dir: 'lib/sysusers.d')
install_data('deskd.tmpfiles', rename: 'deskd.conf', install_dir: 'lib/tmpfiles.d')
install_data('deskd.rules', rename: '80-deskd.rules', install_dir: 'lib/udev/rules.d')
configure_file(
  input: 'deskd.apparmor.in',
  output: 'deskd',
  configuration: {'libexecdir': libexecdir},
  install_dir: get_option('sysconfdir') / 'apparmor.d' / 'abstractions' / 'libvirt-qemu.d',
)
meson.add_install_script('install-config', files('deskd.conf'), get_option('prefix') / get_option('sysconfdir') / 'deskd')

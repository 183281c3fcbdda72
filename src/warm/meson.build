programs += {
  'deskd-warm': {
    'sources': files('main.c', 'warm.c'),
    'dependencies': [vm_qemu, vm_headers, guest, libvirt_under_asan],
  },
}

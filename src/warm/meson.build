programs += {'deskd-warm': {'sources': files('boot.c', 'main.c', 'warm.c'), 'dependencies': [vm_internals, libvirt_under_asan]}}

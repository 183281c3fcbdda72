config_dependencies = [policy, dependency('inih')]
config = declare_dependency(
  link_with: static_library('config', files('config.c', 'config_network.c'), dependencies: config_dependencies),
  dependencies: config_dependencies,
)

programs += {'deskd': {
  'sources': files('daemon.c', 'main.c', 'system.c'),
  'dependencies': [api, config, vm, libvirt_under_asan],
}}

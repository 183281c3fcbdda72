embed = find_program('../base/embed')

# Replaces an older agent in a running guest.
current_agent = custom_target(
  input: executable('current-agent', kwargs: programs['deskd-agent']),
  output: 'current_agent.c',
  command: [embed, 'current_agent', '@INPUT@'],
  capture: true,
)

guest_sources = files('call.c', 'channel.c', 'verbs.c', 'wire.c')
guest_dependencies = [base, dependency('libxxhash')]
guest = declare_dependency(
  link_with: static_library('guest', guest_sources, current_agent, dependencies: guest_dependencies),
  dependencies: guest_dependencies,
)

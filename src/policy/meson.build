# The gateway links these too, so they use nothing but the C library.
network_rules = declare_dependency(
  link_with: static_library('network_rules',
    files('network_address.c', 'network_judge.c', 'network_rule.c', 'network_verdict.c'),
    include_directories: headers,
    dependencies: jansson.partial_dependency(compile_args: true),
  ),
  include_directories: headers,
  dependencies: jansson.partial_dependency(compile_args: true),
)

policy_dependencies = [base, network_rules, dependency('libidn2')]
policy = declare_dependency(
  link_with: static_library('policy',
    files('accounts.c', 'admission.c', 'capacity.c', 'choices.c', 'cost.c', 'disk.c', 'fairness.c', 'fields.c', 'figure.c',
      'host_admission.c', 'lease.c', 'limits.c', 'logical_clock.c', 'rate.c', 'records.c', 'refusal.c', 'runs.c',
      'network_value.c', 'network_typed.c', 'obstacle.c', 'quota.c', 'tiers.c'),
    dependencies: policy_dependencies,
  ),
  dependencies: policy_dependencies,
)

policy = declare_dependency(
  link_with: static_library('policy',
    files('accounts.c', 'admission.c', 'capacity.c', 'choices.c', 'cost.c', 'disk.c', 'fairness.c', 'fields.c', 'figure.c',
      'host_admission.c', 'lease.c', 'limits.c', 'logical_clock.c', 'rate.c', 'records.c', 'refusal.c', 'runs.c',
      'quota.c', 'tiers.c'),
    dependencies: base,
  ),
  dependencies: base,
)

policy = declare_dependency(
  link_with: static_library('policy',
    files('admission.c', 'cost.c', 'figure.c', 'lease.c', 'limits.c', 'logical_clock.c', 'records.c', 'refusal.c'),
    dependencies: base,
  ),
  dependencies: base,
)

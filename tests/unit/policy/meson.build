test('policy', executable('test_policy',
  files('fixture.c', 'test_admission.c', 'test_capacity.c', 'test_choices.c', 'test_clock.c', 'test_cost.c',
    'test_fairness.c', 'test_lease.c', 'test_limits.c', 'test_messages.c',
    'test_network_address.c', 'test_network_judge.c', 'test_network_value.c', 'test_rate.c', 'test_runs.c', 'test_quota.c'),
  dependencies: [unit_support, config],
))

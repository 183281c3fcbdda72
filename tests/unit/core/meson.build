test('core', executable('test_core',
  files('fixture.c', 'test_admission.c', 'test_choices.c', 'test_clock.c', 'test_config.c', 'test_cost.c',
    'test_fairness.c', 'test_formats.c', 'test_lease.c', 'test_limits.c', 'test_rate.c', 'test_runs.c', 'test_store.c',
    'test_tally.c'),
  dependencies: [criterion, store, config],
))

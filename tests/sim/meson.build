simulated_world = declare_dependency(
  link_with: static_library('simulated-world',
    files('calls.c', 'chance.c', 'check_books.c', 'check_step.c', 'check_time.c', 'clients.c', 'coverage.c', 'disk.c',
      'machines.c', 'network.c', 'operator.c', 'report.c', 'shell.c', 'simulation.c', 'sql.c', 'sqlite_heap.c',
      'world.c'),
    dependencies: supervisor,
  ),
  dependencies: supervisor,
)

simulate = executable('simulate', 'main.c', dependencies: simulated_world)
test('simulation', simulate, timeout: 300, priority: 1)
test('replay', find_program('replay'), args: simulate)

scenarios = executable('test-scenarios',
  files('scenario.c', 'test_aside.c', 'test_commits.c', 'test_episodes.c', 'test_images.c', 'test_network.c',
    'test_obstacles.c', 'test_periods.c', 'test_run_cost.c',
    'test_pauses.c', 'test_queue.c', 'test_quotas.c', 'test_runs.c', 'test_safety.c', 'test_tenants.c'),
  dependencies: [criterion, simulated_world],
)
# A world's history is checked as it closes, and Criterion only warns of a failure there.
test('scenarios', find_program('bash'), args: [
  '-c', 'set -o pipefail; "$0" 2>&1 | awk "{ print } /setup or teardown/ { failed = 1 } END { exit failed }"', scenarios,
], timeout: 120)

wraps = []
foreach name : ['account_refund', 'admission_host_allows', 'journal_make_provisional', 'journal_wait', 'journal_write',
  'lease_deadline_ms', 'lease_end_other_machine', 'lease_set_status', 'logical_clock_wait_ns', 'spend_add',
  'spend_lasts_ms', 'spend_reaches_cap_at_ms', 'disk_frozen_cause', 'lease_open', 'stored_start_meter',
  'stored_release', 'supervisor_close', 'timer_set', 'meter_take_network_bytes', 'network_take_machine',
  'holdings_account', 'demand_of_resume', 'resume_begin', 'ledger_row_for', 'lease_hold_pause', 'lease_end_machine',
  'stage_capture', 'desktop_is_awake']
  wraps += '-Wl,--wrap=' + name
endforeach
planted = executable('simulate-planted', 'planted.c', link_args: wraps, dependencies: simulated_world)
foreach bug : ['slot-not-released', 'close-ignored', 'bucket-written-twice', 'deadline-dropped', 'budget-timer-dropped',
  'cap-off-by-one', 'quota-not-given-back', 'spend-not-counted', 'reply-before-commit', 'machine-not-killed',
  'snapshot-leaked', 'queue-not-woken', 'storage-not-counted', 'refused-setting-kept', 'timer-fires-early',
  'writer-not-frozen', 'cap-not-foreseen', 'parent-killed-early', 'capture-not-metered', 'last-bytes-dropped',
  'reset-loses-network', 'used-bytes-given-again', 'resume-takes-no-slot', 'resume-reserves-nothing',
  'paused-past-the-cap', 'pause-billed-as-running', 'pause-counts-toward-ttl', 'pause-not-counted', 'paused-machine-kept',
  'runs-on-while-pausing', 'woken-before-commit']
  test(bug, planted, args: bug, suite: 'planted', timeout: 60)
endforeach

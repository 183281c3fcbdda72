test('deskd', executable('test_deskd', files('test_config.c'), dependencies: [unit_support, config]))

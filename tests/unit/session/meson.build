test('session', executable('test_session', files('test_listing.c'), dependencies: [criterion, session]))

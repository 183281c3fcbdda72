test('api', executable('test_api', files('test_listing.c'), dependencies: [criterion, api]))

test('api', executable('test_api', files('test_forms.c'), dependencies: [criterion, api]))

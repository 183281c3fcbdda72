test('http', executable('test_http', files('test_server.c'), dependencies: [criterion, http]))

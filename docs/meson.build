scdoc = find_program('scdoc', required: get_option('man'), native: true)

if scdoc.found()
  foreach page : ['deskctl.1', 'deskd.conf.5', 'deskd.8']
    custom_target(page,
      input: page + '.scd',
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
  endforeach
endif

# openapi.json is made from the API's route tables, and committed.
openapi = files('openapi.json')
run_target('openapi', command: ['sh', '-c', '"$0" "$1" >"$0.json" && mv "$0.json" "$2"', write_openapi, openapi_base, openapi])
test('openapi', find_program('sh'), args: [
  '-c', '"$0" "$1" | diff -u "$2" - || { echo "docs/openapi.json is out of date. Run contrib/generate"; exit 1; }',
  write_openapi, openapi_base, openapi,
])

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

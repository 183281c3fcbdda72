# Tracing the comparisons that framing makes for every byte would take nine tenths of the channel's time.
untraced_wire = declare_dependency(
  sources: files('../../src/guest/wire.c'),
  compile_args: compiler.get_id() == 'clang' ? ['-fno-sanitize-coverage=trace-cmp', '-Qunused-arguments'] : [],
)

fuzz_targets = {
  'actions': [files('actions.c', 'values.c'), session],
  'archive': [files('archive.c'), vm_internals],
  'channel': [files('channel.c'), [guest, untraced_wire]],
  'config': [files('config.c', 'values.c'), config],
  'dns': [files('dns.c'), gateway_parsers],
  'frame': [files('frame.c'), gateway_parsers],
  'requests': [files('requests.c', 'values.c', 'world.c'), [api, config]],
  'rules': [files('rules.c'), policy],
  'sequences': [files('requests.c', 'values.c', 'world.c'), [api, config, declare_dependency(compile_args: '-DLINES_MAX=24')]],
  'site': [files('site.c'), gateway_parsers],
  'state': [files('state.c', 'values.c'), vm_internals],
}

# `run` makes a build with this flag. Any other holds the targets to the project's warnings and shows them to clang-tidy.
foreach name, target : fuzz_targets
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable(name, target[0], dependencies: target[1], link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, target[0], dependencies: target[1])
  endif
endforeach

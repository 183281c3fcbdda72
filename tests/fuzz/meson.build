# `run` builds the real target with clang. This holds it to the project's warnings, and shows it to clang-tidy.
static_library('fuzz_channel', files('channel.c'), dependencies: base)

test('fuzz', find_program('run'), args: ['-seed=1', '-runs=3000', '-verbosity=0'], timeout: 180)

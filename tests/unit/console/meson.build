# Node.js finds every *.test.js in this folder.
test('console', find_program('node'),
  args: ['--import', './browser.js', '--test'],
  workdir: meson.current_source_dir(),
)

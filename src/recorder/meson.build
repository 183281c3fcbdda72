recorder = declare_dependency(
  link_with: static_library('recorder', files('recorder.c'), dependencies: supervisor),
  dependencies: supervisor,
)

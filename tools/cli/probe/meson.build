command_sources += files(
  'calls.c',
  'child.c',
  'compare.c',
  'operations.c',
  'probe.c',
  'problems.c',
  'reference.c',
  'watch.c',
)

report_sources = files(
  'case.c',
  'document.c',
  'escape.c',
  'lines.c',
  'log.c',
  'origin.c',
  'save.c',
  'schema.c',
  'values.c',
)

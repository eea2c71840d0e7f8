report_sources = files(
  'batch.c',
  'case.c',
  'document.c',
  'escape.c',
  'lines.c',
  'log.c',
  'log_file.c',
  'origin.c',
  'save.c',
  'schema.c',
  'stamp.c',
  'values.c',
)

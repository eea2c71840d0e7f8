support_sources = files(
  'buffer.c',
  'lock.c',
  'settings.c',
  'version.c',
)

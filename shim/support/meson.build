support_sources = files(
  'buffer.c',
  'lock.c',
  'room.c',
  'settings.c',
  'thread.c',
  'version.c',
)

loader_sources = files(
  'dl.c',
  'objects.c',
  'walk.c',
)

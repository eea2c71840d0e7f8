command_sources += files('explain.c', 'suggest.c')
command_sources += custom_target(
  'topics',
  output: 'topics.c',
  # The script lists what it read, the folder of pages included.
  depfile: 'topics.d',
  command: [python, files('topics.py'), '@OUTPUT@', '@DEPFILE@'],
)

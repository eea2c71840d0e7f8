command_sources += files('report.c')
if jansson.found()
  command_sources += files(
    'differences.c',
    'digest.c',
    'files.c',
    'groups.c',
    'load_arena.c',
    'load_call.c',
    'load_json.c',
    'load_report.c',
    'load_text.c',
    'members.c',
    'runs.c',
    'show_json.c',
    'show_text.c',
  )
endif

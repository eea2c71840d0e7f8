command_sources += files('report.c')
if jansson.found()
  command_sources += files('load_call.c', 'load_report.c')
endif

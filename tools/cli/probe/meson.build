command_sources += files('probe.c')

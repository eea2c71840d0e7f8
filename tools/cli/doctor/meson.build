command_sources += files('doctor.c')

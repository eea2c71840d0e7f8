command_sources = files('main.c', 'path.c', 'run.c', 'start_check.c')
subdir('doctor')
subdir('probe')
subdir('report')

command_sources += files('formats.c', 'inspect.c', 'listing.c', 'print.c')

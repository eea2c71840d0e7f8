/* How the program and its framework were installed, so that a fix can suit that. */
#pragma once

#include "facts/facts.h"

/* Fills `install`. Needs `cudnn` and `runtime`. */
void cg_find_install(struct cg_facts *facts, const char *program);

/* Lists the loaded libraries whose work on the GPU we do not see. Allocates nothing. */
void cg_find_unwatched(struct cg_process *process);

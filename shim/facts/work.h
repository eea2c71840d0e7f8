/* Puts names to the kernels in the record. */
#pragma once

#include "facts/facts.h"

/* Fills `launch` and `kernel_code` if the failed call is about a kernel. */
void cg_find_launch(struct cg_facts *facts);

/* Fills `suspects`. Needs `device`. */
void cg_find_suspects(struct cg_facts *facts);

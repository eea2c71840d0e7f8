#pragma once

#include "facts/facts.h"

/* Fills `parts` for the loaded cuDNN, whose main file holds `inside`. */
void cg_find_parts(struct cg_facts *facts, const void *inside);

/* Whether the function is in a part that is not loaded. Allocates nothing. */
bool cg_lacks_part(const struct cg_function *function);

/* The version of the loaded part that cudnnGetVersion would answer from, or zero. */
int cg_loaded_cudnn_version(int major);

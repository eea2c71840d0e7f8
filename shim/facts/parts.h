#pragma once

#include "facts/facts.h"

/* Fills `parts` for the loaded cuDNN, whose main file holds `inside`. */
void cg_find_parts(struct cg_facts *facts, const void *inside);

/* The version of the loaded part that cudnnGetVersion would answer from, or zero. */
int cg_loaded_cudnn_version(int major);

/* The dropout of a recurrent network. cuDNN's random states are private, so we never touch them,
 * and draw from their seed instead. */
#pragma once

#include "fallback/task.h"

/* Of the call's `rnnDesc`. Zero if the network has no dropout descriptor. */
const char *cg_read_dropout(struct cg_task *task, double *share);

/* Bars the task if cuDNN could not set up that dropout. */
void cg_bar_if_unseeded(struct cg_task *task);

/* A new seed for each call, in an order that the program's own seed fixes. */
uint64_t cg_draw_seed(struct cg_task *task);

/* What the legacy calls, their queries and the graph API share. */
#pragma once

#include "fallback/compute.h"

/* The shapes and the geometry of the convolution that a call is about. The mode is left to the
 * caller, and nothing is checked against anything else. */
const char *cg_read_convolution(const struct cg_call *call, struct cg_op_conv *conv);

/* A legacy call's convolution, checked, with no data. */
const char *cg_read_legacy_convolution(struct cg_task *task, struct cg_op_conv *conv);

struct cg_op_tensor *cg_output_of(struct cg_op_conv *conv);

/* Checks `work->conv` once it has its data. */
const char *cg_check_convolution_data(struct cg_work *work);

const char *cg_run_convolution(struct cg_task *task, struct cg_work *work, void *stream);

/* After a legacy convolution has failed: whether the program chose an algorithm or a workspace that
 * will not do, where another would. */
const char *cg_excuse_algorithm(struct cg_task *task);
const char *cg_check_algorithm(const struct cg_task *task);

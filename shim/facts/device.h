/* Asks the driver, and never the runtime, whose last error is the program's and which may be linked
 * statically. Nothing here starts CUDA, creates a context or waits, and each leaves its facts zero
 * if the driver is not running. Not for a forked child, or once main has returned. */
#pragma once

#include "facts/gpu.h"

void cg_read_device(struct cg_device *device);
void cg_read_context(struct cg_context *context);

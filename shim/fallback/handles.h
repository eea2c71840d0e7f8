/* Where a handle's work goes, whether cuDNN made the handle or we did. */
#pragma once

#include "fallback/task.h"

/* Finds the stream of the call's handle, and sees that its context is current. */
const char *cg_enter_handle(struct cg_task *task, void **stream);

/* Asks the driver whether the current context works, without waiting for it. */
const char *cg_check_context(void);

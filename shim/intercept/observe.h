/* Notes what a call that succeeded tells about kernels, streams and searches. */
#pragma once

#include "intercept/watch.h"

/* For a function that has a duty, whatever its result. */
void cg_observe(struct cg_frame *frame, cg_word result);

/* cudnnGetLastErrorString's text for the call that has just returned, or "". */
const char *cg_error_text_of(const struct cg_frame *frame);
/* Clears what a call of our own has left. */
void cg_drop_error_text(const struct cg_frame *frame);

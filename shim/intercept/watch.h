/* What the hooks need to know of the calls in progress. */
#pragma once

#include "intercept/wrapper.h"

#include <stdatomic.h>

/* The watched call that this thread is in, or NULL. */
struct cg_frame *cg_current_frame(void);

/* Has an abort inside the call explained. */
void cg_guard(struct cg_frame *frame);

/* Why a function's calls must leave the fast path, a bit for each reason. */
enum {
    CG_ATTEND_LOG = 1,
    CG_ATTEND_FIRST = 2, /* No call has returned since it was bound; cuDNN loads its parts then. */
    CG_ATTEND_HELD = 4,  /* A failure is held, which a success supersedes. */
};
extern __attribute__((visibility("hidden"))) atomic_uchar cg_attention[CG_FUNCTIONS];

/* Readies the process, and a function that has just been bound, for calls. */
void cg_prepare(const struct cg_function *function);

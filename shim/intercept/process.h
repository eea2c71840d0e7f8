/* The shim's life in a process: start, fork and end. */
#pragma once

#include "support/settings.h"

/* At the first sign of CUDA. Until then the shim reads no setting and prints nothing. */
const struct cg_settings *cg_start(void);

bool cg_has_started(void);

/* Whether this is a child, forked after the start, in which CUDA must not be called. */
bool cg_is_forked(void);

void cg_end_by_signal(int signal, bool null_call, bool from_outside);

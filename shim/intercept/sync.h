/* CUDNNGUARD_SYNC: waits for the device on either side of a launch. */
#pragma once

#include "intercept/watch.h"

void cg_sync(const struct cg_frame *frame, bool launched);

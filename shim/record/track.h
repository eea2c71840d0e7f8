/* Keeps each descriptor's record in step with the calls that change it. */
#pragma once

#include "api/api.h"

/* After any call that has an effect other than destroying. */
void cg_track(const struct cg_function *function, const cg_word *words, bool succeeded);

/* Before a call that destroys: once it returns, another thread may be given the same address. */
void cg_track_destroy(const struct cg_function *function, const cg_word *words);

/* Keeps each descriptor's record in step with the calls that change it. */
#pragma once

#include "record/table.h"

void cg_track_in_full(const struct cg_function *function, const cg_word *words, bool succeeded);

/* After any call that has an effect. `count` is the function's parameter count: a constant in each
 * wrapper, which turns the copy into a few stores. */
static inline void cg_track(const struct cg_function *function, const cg_word *words, size_t count,
                            bool succeeded)
{
    if (function->effect == CG_EFFECT_DESTROYS)
        return;
    if (function->effect == CG_EFFECT_SETS && succeeded) {
        struct cg_record *record = cg_table_find(words[function->subject]);
        struct cg_call *old =
            record ? atomic_load_explicit(&record->plain, memory_order_acquire) : NULL;
        if (old && cg_function_of(old) == function) {
            memcpy(old->words, words, count * sizeof *words);
            return;
        }
    }
    cg_track_in_full(function, words, succeeded);
}

/* Before a call that destroys: once it returns, another thread may be given the same address. */
static inline void cg_track_destroy(const struct cg_function *function, const cg_word *words)
{
    cg_table_remove(words[function->subject]);
}

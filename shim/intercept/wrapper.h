/* All that a generated wrapper does:
 *
 *     result = cg_enter(&frame, site, words)(arguments);
 *     cg_leave(&frame, site, count, result);
 *
 * In the steady state a call that succeeds makes no system call and allocates nothing, and the only
 * lock that it touches is that of a descriptor that it changes. The rest is in watch.c.
 */
#pragma once

#include "intercept/observe.h"
#include "intercept/route.h"
#include "intercept/takeover.h"
#include "intercept/watch.h"
#include "record/recent.h"
#include "record/track.h"

enum cg_binding { CG_LINKED, CG_OPENED };

struct cg_site {
    uint16_t function;
    uint16_t binding;
    const void *caller;
};
#define CG_SITE(function, binding)                                                                 \
    ((struct cg_site){function, binding, __builtin_return_address(0)})

/* Shared by the wrappers of one signature; inlining would multiply the library's size. */
#define CG_BODY static __attribute__((noinline))

/* Returns the real function, never NULL. */
__attribute__((always_inline)) static inline cg_code
cg_enter(struct cg_frame *frame, struct cg_site site, const cg_word *words)
{
    const struct cg_function *function = &cg_functions[site.function];
    struct cg_route *route =
        site.binding == CG_OPENED ? &cg_opened_route : cg_route_of(site.caller);
    cg_code real = atomic_load_explicit(&route->real[site.function], memory_order_acquire);
    *frame = (struct cg_frame){
        .function = function, .words = words, .caller = site.caller, .real = real, .self = frame};
    if (CG_UNLIKELY(!real || cg_frame_now || cg_attention_of(function) ||
                    function->effect == CG_EFFECT_DESTROYS || cg_waits(function)))
        return cg_enter_in_full(frame, route);
    cg_frame_now = frame;
    return real;
}

__attribute__((always_inline)) static inline void
cg_leave(struct cg_frame *frame, struct cg_site site, size_t count, cg_word result)
{
    const struct cg_function *function = frame->function;
    if (CG_UNLIKELY(!function))
        return;
    bool succeeded = result == 0 || !function->returns_status;
    cg_remember(site.function, succeeded ? 0 : result);
    if (count && function->effect != CG_EFFECT_NONE)
        cg_track(function, frame->words, count, succeeded);
    if (function->duty)
        cg_observe(frame, result);
    if (CG_UNLIKELY(!succeeded || cg_attention_of(function) || frame->guarded))
        cg_attend_result(frame, result);
    frame->self = NULL;
    cg_frame_now = NULL;
}

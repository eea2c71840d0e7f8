/* All that a generated wrapper does:
 *
 *     result = cg_enter(&frame, site, words)(arguments);
 *     cg_leave(&frame, result);
 */
#pragma once

#include "api/api.h"

enum cg_binding { CG_LINKED, CG_OPENED };

struct cg_site {
    uint16_t function;
    uint16_t binding;
    const void *caller;
};
#define CG_SITE(function, binding) ((struct cg_site){function, binding, __builtin_return_address(0)})

/* Shared by the wrappers of one signature; inlining would multiply the library's size. */
#define CG_BODY static __attribute__((noinline))

/* One call in progress. */
struct cg_frame {
    const struct cg_function *function; /* NULL for a call within another, which is not watched. */
    const cg_word *words;
    const void *caller;
    cg_code real;
    struct cg_frame *self; /* Tells a live frame from one that a longjmp left behind. */
    struct cg_call *before; /* A snapshot on the heap, for a call that destroys what it shows. */
    bool returned;          /* We are dealing with its result. */
    bool guarded;           /* An abort inside this call will be explained. */
    bool load_failed;       /* The library read an error of the loader during this call. */
};

/* Returns the real function, never NULL. */
cg_code cg_enter(struct cg_frame *frame, struct cg_site site, const cg_word *words);
void cg_leave(struct cg_frame *frame, cg_word result);

/* What dlsym hands out, by function. */
extern __attribute__((visibility("hidden"))) const cg_code cg_opened_wrappers[CG_FUNCTIONS];

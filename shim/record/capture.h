/* Takes the snapshot that call.h reads. */
#pragma once

#include "record/call.h"
#include "support/buffer.h"

enum cg_capture {
    /* A call that succeeded, as the setting of a descriptor: its inputs, read directly, since the
     * call has just read them too. */
    CG_CAPTURE_SETTING,
    /* The other two read nothing directly. */
    CG_CAPTURE_SUCCESS, /* With outputs. */
    CG_CAPTURE_FAILURE,
};

/* Appends a snapshot to `to`, which must be 8-byte aligned, and returns it; or NULL if there is no
 * room. What does not fit after the arguments themselves is left unread. */
struct cg_call *cg_capture(struct cg_buffer *to, const struct cg_function *function,
                           const cg_word *words, enum cg_capture capture);

/* Appends a copy of a snapshot, likewise. `call` may be NULL. */
static inline const struct cg_call *cg_copy_call(struct cg_buffer *to, const struct cg_call *call)
{
    void *copy = call ? cg_buffer_extend(to, call->size) : NULL;
    return copy ? memcpy(copy, call, call->size) : NULL;
}

/* A snapshot with nothing but the arguments themselves. */
static inline struct cg_call *
cg_capture_words(struct cg_buffer *to, const struct cg_function *function, const cg_word *words)
{
    size_t size = sizeof(struct cg_call) + function->param_count * sizeof *words;
    struct cg_call *call = cg_buffer_extend(to, size);
    if (call) {
        *call = (struct cg_call){(uint32_t)size, cg_function_index(function), false};
        for (size_t i = 0; i < function->param_count; i++)
            call->words[i] = words[i];
    }
    return call;
}

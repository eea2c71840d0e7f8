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

void cg_capture_attachments(struct cg_buffer *to, size_t start, const cg_word *words,
                            enum cg_capture capture);

/* Appends a snapshot to `to`, which must be 8-byte aligned, and returns it; or NULL if there is no
 * room. What does not fit after the arguments themselves is left unread. */
static inline struct cg_call *cg_capture(struct cg_buffer *to, const struct cg_function *function,
                                         const cg_word *words, enum cg_capture capture)
{
    size_t start = to->length, count = function->param_count;
    size_t size = sizeof(struct cg_call) + count * sizeof *words;
    struct cg_call *call = cg_buffer_extend(to, size);
    if (!call)
        return NULL;
    *call = (struct cg_call){(uint32_t)size, cg_function_index(function),
                             capture == CG_CAPTURE_FAILURE};
    for (size_t i = 0; i < count; i++)
        call->words[i] = words[i];
    if (function->indirect || capture != CG_CAPTURE_SETTING)
        cg_capture_attachments(to, start, words, capture);
    return (struct cg_call *)(to->data + start);
}

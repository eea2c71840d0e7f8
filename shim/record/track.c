#include "record/track.h"

#include "record/capture.h"
#include "record/table.h"

/* cudnnBackendSetAttribute's attributeName: each attribute is a setting of its own. */
#define ATTRIBUTE_NAME 1

static bool replaces(const struct cg_function *function, const cg_word *words,
                     const struct cg_call *old)
{
    const struct cg_function *earlier = cg_function_of(old);
    if (function->effect != CG_EFFECT_AMENDS)
        return earlier->effect == CG_EFFECT_SETS || earlier->effect == CG_EFFECT_FILLS;
    return earlier == function &&
           (!function->indirect || old->words[ATTRIBUTE_NAME] == words[ATTRIBUTE_NAME]);
}

static void drop_replaced(struct cg_buffer *settings, const struct cg_function *function,
                          const cg_word *words)
{
    for (size_t offset = 0; offset < settings->length;) {
        struct cg_call *old = (struct cg_call *)(settings->data + offset);
        size_t end = offset + old->size;
        if (replaces(function, words, old)) {
            if (end < settings->length)
                memmove(old, settings->data + end, settings->length - end);
            settings->length -= end - offset;
            return;
        }
        offset = end;
    }
}

static inline void store(cg_word address, const struct cg_function *function, const cg_word *words,
                         bool succeeded)
{
    struct cg_record *record = succeeded ? cg_table_claim(address) : cg_table_find(address);
    if (!record || !cg_lock(&record->lock))
        return;
    struct cg_buffer *settings = &record->settings;
    if (function->effect == CG_EFFECT_CREATES)
        settings->length = 0;
    else
        drop_replaced(settings, function, words);
    if (succeeded) {
        cg_capture(settings, function, words, CG_CAPTURE_SETTING);
    } else {
        /* cuDNN may have kept part of a refused setting, so only the refusal is known. */
        size_t size = sizeof(struct cg_call) + function->param_count * sizeof *words;
        struct cg_call *call = cg_buffer_extend(settings, size);
        if (call) {
            *call = (struct cg_call){(uint32_t)size, cg_function_index(function), true};
            memcpy(call->words, words, size - sizeof *call);
        }
    }
    cg_unlock(&record->lock);
}

void cg_track(const struct cg_function *function, const cg_word *words, bool succeeded)
{
    cg_word subject = words[function->subject];
    if (function->effect == CG_EFFECT_SETS || (function->effect == CG_EFFECT_AMENDS && succeeded)) {
        store(subject, function, words, succeeded);
    } else if (function->effect == CG_EFFECT_CREATES && succeeded && subject) {
        store(*(const cg_word *)subject, function, words, true);
    } else if (function->effect == CG_EFFECT_FILLS && succeeded) {
        for (int i = 0; i < function->param_count; i++)
            if (cg_params_of(function)[i].effect == CG_EFFECT_FILLS)
                store(words[i], function, words, true);
    }
}

void cg_track_destroy(const struct cg_function *function, const cg_word *words)
{
    cg_table_remove(words[function->subject]);
}

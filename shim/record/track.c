#include "record/track.h"

#include "record/capture.h"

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

/* cuDNN may have kept part of a refused setting, so only the refusal is known. */
static void store_refusal(struct cg_buffer *settings, const struct cg_function *function,
                          const cg_word *words)
{
    struct cg_call *call = cg_capture_words(settings, function, words);
    if (call)
        call->failed = true;
}

static void store(cg_word address, const struct cg_function *function, const cg_word *words,
                  bool succeeded)
{
    struct cg_record *record = succeeded ? cg_table_claim(address) : cg_table_find(address);
    if (!record || !cg_lock(&record->lock))
        return;
    struct cg_buffer *settings = &record->settings;
    atomic_store_explicit(&record->plain, NULL, memory_order_relaxed);
    drop_replaced(settings, function, words);
    if (succeeded) {
        struct cg_call *call = cg_capture(settings, function, words, CG_CAPTURE_SETTING);
        if (!function->indirect && !settings->on_heap)
            atomic_store_explicit(&record->plain, call, memory_order_release);
    } else {
        store_refusal(settings, function, words);
    }
    cg_unlock(&record->lock);
}

/* No other thread can have the descriptor yet, so this needs no lock. */
static void store_creation(cg_word address, const struct cg_function *function,
                           const cg_word *words)
{
    struct cg_record *record = cg_table_claim(address);
    if (record) {
        cg_record_clear(record);
        cg_capture_words(&record->settings, function, words);
    }
}

void cg_track_in_full(const struct cg_function *function, const cg_word *words, bool succeeded)
{
    cg_word subject = words[function->subject];
    if (function->effect == CG_EFFECT_SETS || (function->effect == CG_EFFECT_AMENDS && succeeded)) {
        store(subject, function, words, succeeded);
    } else if (function->effect == CG_EFFECT_CREATES && succeeded && subject) {
        store_creation(*(const cg_word *)subject, function, words);
    } else if (function->effect == CG_EFFECT_FILLS && succeeded) {
        for (int i = 0; i < function->param_count; i++)
            if (cg_params_of(function)[i].effect == CG_EFFECT_FILLS)
                store(words[i], function, words, true);
    }
}

/* The work that the process has put on its GPUs, and how much of it is known to have ended well.
 * Nothing here locks or allocates. What gets lost only makes more launches count as pending. */
#pragma once

#include "api/api.h"

#include <stdatomic.h>

#define CG_LAUNCHES_KEPT 1024
#define CG_STREAM_LEGACY 1
#define CG_STREAM_PER_THREAD 2

struct cg_launch {
    const struct cg_function *function;
    cg_word kernel; /* Zero for a graph or a cuDNN call. */
    int device;
};

extern __attribute__((visibility("hidden"))) _Atomic uint64_t cg_launch_count;

/* How many of them this thread has made. */
uint64_t cg_own_launches(void);

void cg_set_device(int device);
/* As this thread last set it through the runtime. */
int cg_current_device(void);

void cg_set_handle_stream(cg_word handle, cg_word stream);

/* The stream on which a call that starts work has put it, as the driver names it. */
cg_word cg_stream_of(const struct cg_function *function, const cg_word *words);
/* The same, faster, once the call has succeeded. */
cg_word cg_stream_used(const struct cg_function *function, const cg_word *words);
/* A word that tells such a stream from all others, the default ones of each device included. */
cg_word cg_stream_key(cg_word stream);
/* A stream argument as the driver names it. */
cg_word cg_named_stream(const struct cg_function *function, cg_word stream);
/* The kernel that a call launches, or zero. */
cg_word cg_kernel_of(const struct cg_function *function, const cg_word *words);

void cg_note_launch(const struct cg_function *function, const cg_word *words);
void cg_note_event(cg_word event, cg_word stream);
void cg_note_capture(cg_word stream, bool begins);
bool cg_is_capturing(void);
bool cg_is_captured(cg_word stream);

/* Of cudaMemcpy's copies, only one to the host is sure to wait for the stream. */
static inline bool cg_copy_waits(const cg_word *words)
{
    enum { DEVICE_TO_HOST = 2 };
    return words[3] == DEVICE_TO_HOST && words[2];
}

/* `count` is cg_launch_count from before the wait: later work is not vouched for. */
void cg_note_device_done(uint64_t count);
void cg_note_stream_done(cg_word stream, uint64_t count);
void cg_note_event_done(cg_word event);

/* Visits the pending launches, newest first. False if there may be older ones that were not kept.
 */
bool cg_each_pending_launch(void (*visit)(const struct cg_launch *launch, void *context),
                            void *context);

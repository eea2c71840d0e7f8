/* What a stream or a graph holds. It takes effect at once; only its end is reported late. */
#pragma once

#include "cuda/context.h"
#include "cuda/grid.h"

enum work_kind {
    WORK_NOTHING, /* Also a library's own kernels, which --fault and --hang do not count. */
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST_FUNCTION,
    WORK_CALLBACK,
};

struct work {
    enum work_kind kind;
    const char *name; /* The kernel's. */
    int fault;        /* The error that it ends in. */

    struct grid grid;

    /* Copies and fills: `height` rows of `width` bytes. */
    const void *to, *from;
    size_t width, height, to_pitch, from_pitch;
    uint32_t value;
    size_t value_size;

    code function;
    void *stream, *data;
};

/* Whether a copy or a fill stays inside its allocations. */
bool work_in_bounds(const struct work *work);
/* Returns false if the work never ends. */
bool work_run(struct context *context, const struct work *work);

/* What a stream or a graph holds. It takes effect at once; only its end is reported late. */
#pragma once

#include "cuda/context.h"
#include "cuda/grid.h"

enum work_kind {
    WORK_NOTHING, /* Also a library's own kernels, which --fault and --hang do not count. */
    WORK_LIBRARY, /* One of those that has a result: `function` computes it from `data`. */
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
    bool endless;

    struct grid grid;

    /* Copies and fills: `height` rows of `width` bytes. */
    const void *to, *from;
    size_t width, height, to_pitch, from_pitch;
    uint32_t value;
    size_t value_size;

    code function;
    void *stream, *data;
    size_t data_size; /* If a graph must keep a copy. */
};

/* Whether a copy or a fill stays inside its allocations. */
bool work_in_bounds(const struct work *work);
/* Returns false if the work never ends. */
bool work_run(struct context *context, const struct work *work);

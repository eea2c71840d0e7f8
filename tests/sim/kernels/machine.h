/* Between the simulator and the fallback's kernels, which are a library of their own so that a test
 * can build them with sanitizers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { VIEW_BITS = 6 };

/* The allocation around a pointer that a kernel has used. */
struct view {
    const void *base;
    char *bytes;           /* Where the host reaches `base`. */
    uint64_t before, size; /* `base` lies `before` bytes into the allocation. */
};

struct machine {
    int thread;
    uint32_t block;
    uint64_t blocks_begun; /* By all launches. */
    struct view views[1 << VIEW_BITS];

    void (*barrier)(void);
    void (*look_up)(struct view *view, const void *base);
    void (*fault)(int status); /* Does not return. */
};

struct host_kernel {
    const char *name; /* NULL ends the list. */
    size_t parameter_size;
    void (*run)(const void *parameter);
};

struct host_kernels {
    struct machine *machine;
    const struct host_kernel *list;
};

/* Runs the fallback's own kernels. Any other program's kernels do nothing. */
#pragma once

#include "kernels/machine.h"

struct grid {
    const struct host_kernel *code; /* NULL for a kernel that does nothing. */
    unsigned blocks, threads;
    void *parameter;
};

/* The host's build of a kernel in this PTX, or NULL. Dies if the two builds do not agree. */
const struct host_kernel *grid_find_code(const char *ptx, const char *name);
/* Returns the error that the launch ends in, or 0. */
int grid_run(const struct grid *grid);

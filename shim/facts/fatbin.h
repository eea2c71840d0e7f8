/* Reads NVIDIA's fat binary containers, one for each compiled source file. The layout is not
 * documented, so every read is bounded and anything unexpected ends the reading. */
#pragma once

#include "facts/gpu.h"

/* Adds up to `most` containers from a run of them, and stops when cg_now passes `deadline`. */
void cg_read_containers(struct cg_gpu_code *code, const char *data, size_t size, size_t most,
                        double deadline);

/* One word of a group's targets. */
struct cg_target {
    bool ptx;
    int arch;
    char suffix; /* 'a', 'f' or zero. */
    int isa;     /* The version of the PTX. */
};

/* Parses the word at `*rest` and moves past it. False at the end. */
bool cg_next_target(const char **rest, struct cg_target *target);

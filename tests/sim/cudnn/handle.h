/* cuDNN's handles, and the end of every call that would compute. */
#pragma once

#include "cuda/work.h"
#include "cudnn/status.h"

struct handle {
    struct context *context;
    void *stream;
};

/* A list of device pointers, as the last two arguments of a function. */
#define POINTERS(...)                                                                              \
    (const void *[]){__VA_ARGS__}, sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *)

int handle_check(const struct handle *handle);
int none_null(const void *const *pointers, size_t count);
/* Queues a kernel that would use this memory. Null pointers are skipped. */
int compute(const struct handle *handle, const void *const *pointers, size_t count);
/* The same, for a kernel that does something. */
int compute_work(const struct handle *handle, struct work *work, const void *const *pointers,
                 size_t count);
/* As `compute`, where every pointer is required. */
int compute_all(const struct handle *handle, const void *const *pointers, size_t count);
/* Waits for the handle's stream, as a search that times kernels does. */
int handle_wait(const struct handle *handle);

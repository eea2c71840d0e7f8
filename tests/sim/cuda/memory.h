/* Allocations. A device address is not mapped for the host; its bytes lie elsewhere. */
#pragma once

#include "cuda/context.h"

/* The first three are the values of cudaMemoryType. */
enum memory_kind { MEMORY_PINNED = 1, MEMORY_DEVICE, MEMORY_MANAGED, MEMORY_REGISTERED };

struct block {
    char *start;
    size_t size;
    char *bytes; /* Where the simulator reaches the contents. */
    enum memory_kind kind;
    struct context *context;
    unsigned flags;
    unsigned long long id; /* Never used again. */
};

/* The allocation that holds this address, or NULL. Good until the next one is added or released. */
const struct block *memory_at(const void *address);
/* Where the host reaches `size` bytes at this address. NULL if they overrun their allocation. */
char *memory_bytes(const void *address, size_t size);
size_t memory_free_bytes(const struct context *context);

int memory_allocate(struct context *context, enum memory_kind kind, size_t size, unsigned flags,
                    void **address);
int memory_register(struct context *context, void *address, size_t size, unsigned flags);
void memory_release(const struct block *block);
void memory_release_all(const struct context *context);
/* Like memset to 0 on the bytes of device memory, but gives whole pages back to the system. */
void memory_clear(char *bytes, size_t size);

#include "cuda/memory.h"

#include <sys/mman.h>
#include <unistd.h>

/* The CUDA Programming Guide promises 256. */
#define ALIGNMENT 512

/* Sorted by address. */
static struct block *blocks;
static size_t block_count;
/* Each device's addresses, and right after them its bytes. */
static char *arenas[MAX_GPUS];

static size_t rounded(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Twice the memory, since a real device's address space does not fragment. */
static size_t arena_size(void)
{
    return 2 * options()->memory;
}

static char *map(size_t size, int protection)
{
    char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static char *arena_of(const struct context *context)
{
    char **arena = &arenas[context->ordinal];
    if (*arena)
        return *arena;
    *arena = map(2 * arena_size(), PROT_NONE);
    if (!*arena || mprotect(*arena + arena_size(), arena_size(), PROT_READ | PROT_WRITE))
        die("cannot reserve addresses for the GPU's memory: try a smaller --memory");
    madvise(*arena, 2 * arena_size(), MADV_DONTDUMP);
    return *arena;
}

/* The index of the first block that ends after this address. */
static size_t position(const void *address)
{
    size_t low = 0;
    for (size_t high = block_count; low < high;) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)blocks[middle].start + blocks[middle].size <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct block *memory_at(const void *address)
{
    size_t i = position(address);
    return i < block_count && (uintptr_t)blocks[i].start <= (uintptr_t)address ? &blocks[i] : NULL;
}

char *memory_bytes(const void *address, size_t size)
{
    const struct block *block = memory_at(address);
    if (block) {
        size_t offset = (size_t)((const char *)address - block->start);
        return size <= block->size - offset ? block->bytes + offset : NULL;
    }
    for (size_t i = 0; i < COUNT(arenas); i++)
        if (arenas[i] && (uintptr_t)address - (uintptr_t)arenas[i] < arena_size())
            return NULL;
    return (char *)address;
}

size_t memory_free_bytes(const struct context *context)
{
    return options()->memory - context->used;
}

static void insert(struct block block)
{
    static unsigned long long ids;
    block.id = ++ids;
    size_t i = position(block.start);
    blocks = resized(blocks, block_count + 1, sizeof *blocks);
    memmove(blocks + i + 1, blocks + i, (block_count++ - i) * sizeof *blocks);
    blocks[i] = block;
}

static char *first_gap(char *arena, size_t size)
{
    char *start = arena, *end = arena + arena_size();
    for (size_t i = position(arena); i < block_count && blocks[i].start < end; i++) {
        if ((size_t)(blocks[i].start - start) >= size)
            break;
        start = blocks[i].start + rounded(blocks[i].size, ALIGNMENT);
    }
    return (size_t)(end - start) >= size ? start : NULL;
}

int memory_allocate(struct context *context, enum memory_kind kind, size_t size, unsigned flags,
                    void **address)
{
    struct block block = {NULL, size, NULL, kind, context, flags, 0};
    if (kind != MEMORY_DEVICE)
        block.start = map(size, PROT_READ | PROT_WRITE);
    else if (size <= memory_free_bytes(context))
        block.start = first_gap(arena_of(context), rounded(size, ALIGNMENT));
    if (!block.start)
        return ERROR_OUT_OF_MEMORY;
    block.bytes = block.start + (kind == MEMORY_DEVICE ? arena_size() : 0);
    context->used += kind == MEMORY_DEVICE ? rounded(size, ALIGNMENT) : 0;
    insert(block);
    *address = block.start;
    return 0;
}

int memory_register(struct context *context, void *address, size_t size, unsigned flags)
{
    size_t i = position(address);
    if (i < block_count && (uintptr_t)blocks[i].start < (uintptr_t)address + size)
        return blocks[i].kind == MEMORY_REGISTERED ? ERROR_ALREADY_REGISTERED : ERROR_INVALID_VALUE;
    insert((struct block){address, size, address, MEMORY_REGISTERED, context, flags, 0});
    return 0;
}

void memory_clear(char *bytes, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t head = MIN(size, rounded((uintptr_t)bytes, page) - (uintptr_t)bytes);
    size_t whole = (size - head) / page * page;
    memset(bytes, 0, head);
    madvise(bytes + head, whole, MADV_DONTNEED);
    memset(bytes + head + whole, 0, size - head - whole);
}

void memory_release(const struct block *block)
{
    if (block->kind == MEMORY_DEVICE) {
        block->context->used -= rounded(block->size, ALIGNMENT);
        memory_clear(block->bytes, block->size);
    } else if (block->kind != MEMORY_REGISTERED) {
        munmap(block->start, block->size);
    }
    size_t i = (size_t)(block - blocks);
    memmove(blocks + i, blocks + i + 1, (--block_count - i) * sizeof *blocks);
}

void memory_release_all(const struct context *context)
{
    for (size_t i = block_count; i-- > 0;)
        if (blocks[i].context == context)
            memory_release(&blocks[i]);
}

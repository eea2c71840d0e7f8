/* The fallback's kernels for the host: this file stands where shim/fallback/kernels/gpu.cu does. */
#include "cuda/errors.h"
#include "fallback/kernels/params.h"
#include "kernels/machine.h"

#define DEVICE static inline
#define METHOD
#define DEVICE_VARIABLE static
#define UNROLL
#define NO_UNROLL

static machine now;

DEVICE int thread_index()
{
    return now.thread;
}

DEVICE uint32_t block_index()
{
    return now.block;
}

DEVICE void barrier()
{
    now.barrier();
}

/* Each block finds NaN in it, so that reading what was never written shows. */
template <class T> DEVICE T &shared()
{
    static T object;
    static uint64_t owner;
    if (owner != now.blocks_begun)
        __builtin_memset((void *)&object, 0xff, sizeof object);
    owner = now.blocks_begun;
    return object;
}

/* Stricter than hardware: an access must stay in the allocation that `base` points into. */
template <class T> DEVICE T &element(const void *base, int64_t index)
{
    view &it = now.views[(uintptr_t)base * 0x9e3779b97f4a7c15U >> (64 - VIEW_BITS)];
    if (__builtin_expect(it.base != base, 0))
        now.look_up(&it, base);
    uint64_t offset = (uint64_t)index * sizeof(T), start = it.before + offset;
    if (__builtin_expect(start >= it.size || start + sizeof(T) > it.size, 0))
        now.fault(ERROR_ILLEGAL_ADDRESS);
    if (__builtin_expect((uintptr_t)base % alignof(T) != 0, 0))
        now.fault(ERROR_MISALIGNED_ADDRESS);
    return *(T *)(it.bytes + (int64_t)offset);
}

#include "fallback/kernels/kernels.h"

template <class Params, void (&KERNEL)(const Params &)> static void run(const void *parameter)
{
    KERNEL(*(const Params *)parameter);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a template and types.
#define ENTRY(name, params, real) {"cg_" #name "_" #real, sizeof(params), run<params, name<real>>},
#define ENTRIES(name, params) ENTRY(name, params, float) ENTRY(name, params, double)

static const host_kernel list[] = {CG_KERNELS(ENTRIES){}};

extern "C" const host_kernels gpusim_kernels = {&now, list};

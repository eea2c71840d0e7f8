/* The kernels as one module for a GPU. All that they ask of their platform is defined here, with
 * clang's built-ins, so that the build needs nothing from NVIDIA. */
#include "fallback/kernels/params.h"

#define DEVICE static inline __attribute__((device, always_inline))
#define METHOD __attribute__((device, always_inline))
#define DEVICE_VARIABLE static __attribute__((device))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("nounroll")

DEVICE int thread_index()
{
    return __nvvm_read_ptx_sreg_tid_x();
}

DEVICE uint32_t block_index()
{
    return __nvvm_read_ptx_sreg_ctaid_x();
}

DEVICE void barrier()
{
    __syncthreads();
}

/* The block's one object of this type. */
template <class T> DEVICE T &shared()
{
    static __attribute__((shared)) T object;
    return object;
}

/* Every access to device memory goes through this. */
template <class T> DEVICE T &element(const void *base, int64_t index)
{
    return ((T *)base)[index];
}

#include "fallback/kernels/kernels.h"

#define ENTRY(name, params, real)                                                                  \
    extern "C"                                                                                     \
        __attribute__((global, launch_bounds(CG_THREADS))) void cg_##name##_##real(const params p) \
    {                                                                                              \
        name<real>(p);                                                                             \
    }
#define ENTRIES(name, params) ENTRY(name, params, float) ENTRY(name, params, double)
CG_KERNELS(ENTRIES)

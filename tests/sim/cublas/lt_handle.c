/* ONNX Runtime makes a cuBLASLt handle of its own, where PyTorch reuses that of cuBLAS. */
#include "core/objects.h"

/* No simulated function looks at it. */
int sim_cublasLtCreate(const void **handle)
{
    static const char blank[64 * KIB];
    PUT(handle, blank);
    return 0;
}

int sim_cublasLtDestroy(const void *handle UNUSED)
{
    return 0;
}

#include <cuda_runtime_api.h>

int version(void)
{
    int number = 0;
    cudaRuntimeGetVersion(&number);
    return number;
}

int has_gpu(void)
{
    int devices = 0;
    return cudaGetDeviceCount(&devices) == cudaSuccess;
}

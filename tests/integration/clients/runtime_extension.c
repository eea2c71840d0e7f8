#include <cuda_runtime_api.h>

int version(void)
{
    int number = 0;
    cudaRuntimeGetVersion(&number);
    return number;
}

/* Prints what the headers of this runtime find in cudaDeviceProp. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    struct {
        struct cudaDeviceProp it;
        int guard;
    } box = {.guard = 7};
    int status = cudaGetDeviceProperties(&box.it, 0);
    printf("%s|%d %d.%d %zu %d %zu %d %d\n", box.it.name, status, box.it.major, box.it.minor,
           box.it.totalGlobalMem >> 20, box.it.multiProcessorCount, box.it.sharedMemPerBlockOptin,
           box.it.maxThreadsPerMultiProcessor, box.guard);
    return 0;
}

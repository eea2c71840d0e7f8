/* Waits for the device while it is being loaded, and so with the loader's lock held. */
#include <cuda_runtime_api.h>

__attribute__((constructor)) static void wait_while_loading(void)
{
    cudaDeviceSynchronize();
}

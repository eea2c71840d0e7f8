/* A linked client of the runtime. usage: runtime_client probe|assert|late|work STATUS */
#include <assert.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void work(void)
{
    void *memory = NULL;
    struct cudaChannelFormatDesc format =
        cudaCreateChannelDesc(1, 2, 3, 4, cudaChannelFormatKindFloat);
    printf("%d %d %d %d %d\n", format.x, format.y, format.z, format.w, format.f);
    printf("%d\n", cudaMalloc(&memory, 1024));
    printf("%d\n", cudaMemcpy(memory, "x", 1, cudaMemcpyHostToDevice));
    printf("%d\n", cudaLaunchKernel(NULL, (dim3){1, 2, 3}, (dim3){4, 5, 6}, NULL, 7, NULL));
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 99;
    int devices = 0;
    errno = EDOM;
    cudaError_t status = cudaGetDeviceCount(&devices);
    printf("%d, errno %d: %s\n", status, errno, cudaGetErrorString(status));
    if (strcmp(arguments[1], "work") == 0)
        work();
    if (strcmp(arguments[1], "late") == 0)
        sleep(3);
    assert(strcmp(arguments[1], "assert") != 0 || status == cudaSuccess);
    const char *message = dlerror();
    printf("dlerror: %s\n", message ? message : "none");
    printf("last error %d\n", cudaGetLastError());
    return (int)strtol(arguments[2], NULL, 10);
}

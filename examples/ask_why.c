/* A program that falls back to the CPU, and uses cudnnguard.h to tell its user why.
 *
 *     cc ask_why.c $(pkg-config --cflags --libs cudnnguard) -lcudart
 *     CUDNNGUARD_LOG=off ./a.out
 */
#include <cuda_runtime_api.h>
#include <cudnnguard.h>
#include <stdio.h>

int main(void)
{
    int devices = 0;
    if (cudaGetDeviceCount(&devices) == cudaSuccess) {
        printf("running on %d GPUs\n", devices);
        return 0;
    }
    /* A failed probe is routine, so it becomes a finding only on request. */
    char finding[4096];
    cudnnguard_explain();
    cudnnguard_last_finding(finding, sizeof finding, CUDNNGUARD_TEXT);
    printf("running on the CPU, because:\n%s", finding);
    return 0;
}

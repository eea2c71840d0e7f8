/* Carries out its arguments in order, and exits with 1 at the first failure.
 *
 *   first, second, third      launch that kernel       stream=N     use stream 0 or 1 from now on
 *   grid=X,Y,Z  block=X,Y,Z   shared=N  opt-in=N       by-config    launch `first` that way
 *   wait  wait-stream  record  wait-event  copy        capture  replay     device=N
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__global__ void first(float *values)
{
    values[threadIdx.x] = 1;
}

namespace model
{
template <typename T> __global__ void second(T *values)
{
    values[threadIdx.x] = 2;
}
} // namespace model

extern "C" __global__ void third(float *values)
{
    values[threadIdx.x] = 3;
}

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        printf("error %d\n", status);
        exit(1);
    }
}

int main(int count, char **arguments)
{
    float *values, host;
    cudaStream_t streams[2];
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    check(cudaMalloc(&values, 4096));
    check(cudaStreamCreate(&streams[0]));
    check(cudaStreamCreate(&streams[1]));
    check(cudaEventCreate(&event));
    dim3 grid(1), block(32);
    int shared = 0, number = 0, on = 0;
    for (char **it = arguments + 1; it < arguments + count; it++) {
        auto is = [it](const char *word) { return strcmp(*it, word) == 0; };
        sscanf(*it, "grid=%u,%u,%u", &grid.x, &grid.y, &grid.z);
        sscanf(*it, "block=%u,%u,%u", &block.x, &block.y, &block.z);
        sscanf(*it, "shared=%d", &shared);
        sscanf(*it, "stream=%d", &on);
        if (sscanf(*it, "opt-in=%d", &number) == 1)
            check(cudaFuncSetAttribute(first, cudaFuncAttributeMaxDynamicSharedMemorySize, number));
        if (sscanf(*it, "device=%d", &number) == 1)
            check(cudaSetDevice(number));
        if (is("first"))
            first<<<grid, block, shared, streams[on]>>>(values);
        if (is("second"))
            model::second<<<grid, block, shared, streams[on]>>>(values);
        if (is("third"))
            third<<<grid, block, shared, streams[on]>>>(values);
        cudaLaunchConfig_t config = {grid, block, (size_t)shared, streams[on], NULL, 0};
        if (is("by-config"))
            check(cudaLaunchKernelEx(&config, first, values));
        if (is("wait"))
            check(cudaDeviceSynchronize());
        if (is("wait-stream"))
            check(cudaStreamSynchronize(streams[on]));
        if (is("record"))
            check(cudaEventRecord(event, streams[on]));
        if (is("wait-event"))
            check(cudaEventSynchronize(event));
        if (is("copy"))
            check(cudaMemcpy(&host, values, sizeof host, cudaMemcpyDeviceToHost));
        if (is("capture"))
            check(cudaStreamBeginCapture(streams[on], cudaStreamCaptureModeGlobal));
        if (is("replay")) {
            check(cudaStreamEndCapture(streams[on], &graph));
            check(cudaGraphInstantiate(&ready, graph, 0));
            check(cudaGraphLaunch(ready, streams[on]));
        }
        check(cudaGetLastError());
    }
    puts("done");
}

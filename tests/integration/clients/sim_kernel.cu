/* Launches one kernel as `GRID_Y BLOCK SHARED OPT_IN` say, and prints the launch's and a wait's
 * status. */
#include <stdio.h>
#include <stdlib.h>

__global__ void scale(float *values)
{
    values[threadIdx.x] *= 2;
}

int main(int, char **argv)
{
    float *values;
    cudaMalloc(&values, 4096);
    if (atoi(argv[4]))
        cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, atoi(argv[4]));
    scale<<<dim3(1, atoi(argv[1])), atoi(argv[2]), atoi(argv[3])>>>(values);
    int launched = cudaGetLastError();
    printf("%d %d\n", launched, cudaDeviceSynchronize());
}

// A launch as nvcc compiles it.
#include <cstdio>

__global__ void scale(float *values)
{
    values[threadIdx.x] *= 2;
}

int main()
{
    scale<<<dim3(2, 3), 64>>>(nullptr);
    cudaError_t status = cudaGetLastError();
    std::printf("%d\n", status);
    return status != cudaSuccess;
}

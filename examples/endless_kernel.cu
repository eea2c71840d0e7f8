/* A kernel waits for a flag that only the kernel behind it would set, so the copy after them never
 * returns. `tools/demo hang` runs it. */
#include <stdio.h>

__global__ void wait_for_flag(volatile int *flag)
{
    while (!*flag)
        continue;
}

__global__ void set_flag(int *flag)
{
    *flag = 1;
}

int main()
{
    int *flag, result;
    cudaMalloc(&flag, sizeof *flag);
    cudaMemset(flag, 0, sizeof *flag);
    wait_for_flag<<<1, 1>>>(flag);
    set_flag<<<1, 1>>>(flag);
    cudaMemcpy(&result, flag, sizeof result, cudaMemcpyDeviceToHost);
    puts("done");
}

/* Times one cuDNN call. tools/bench runs it bare, under the shim, and under each log.
 * usage: bench CASE CALLS; prints the nanoseconds for each call. */
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 25

static cudnnTensorDescriptor_t tensor;

static int set_4d(int batch)
{
    return (int)cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 64,
                                           56, 56);
}

/* What a framework does for each tensor of each operation. */
static int create_set_destroy(int batch)
{
    const int dims[] = {batch, 64, 56, 56}, strides[] = {64 * 56 * 56, 56 * 56, 56, 1};
    cudnnTensorDescriptor_t fresh;
    int failed = (int)cudnnCreateTensorDescriptor(&fresh);
    failed |= (int)cudnnSetTensorNdDescriptor(fresh, CUDNN_DATA_FLOAT, 4, dims, strides);
    return failed | (int)cudnnDestroyTensorDescriptor(fresh);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **arguments)
{
    if (count != 3 || cudnnCreateTensorDescriptor(&tensor) != CUDNN_STATUS_SUCCESS)
        return 2;
    int (*work)(int) = strcmp(arguments[1], "set4d") == 0 ? set_4d : create_set_destroy;
    long calls = strtol(arguments[2], NULL, 10) / ROUNDS;
    /* The fastest round is the one that the rest of the machine disturbed least. */
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (long i = 0; i < calls; i++)
            if (work(1 + (int)(i % 32)) != 0)
                return 1;
        double each = (now() - start) / (double)calls;
        best = round == 0 || each < best ? each : best;
    }
    printf("%.2f\n", best);
    return 0;
}

/* What the faults_*.c clients share. Each prints what must be the same with the shim as without. */
#pragma once

#include <cudnn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline const struct scenario *find_scenario(const struct scenario *list, const char *name)
{
    while (list->name && strcmp(list->name, name) != 0)
        list++;
    if (!list->name)
        exit(99);
    return list;
}

/* Not printf, which takes much of a small stack and is not for a signal handler. */
static inline void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0 || write(STDOUT_FILENO, "\n", 1) < 0)
        _exit(98);
}

static inline cudnnStatus_t set_batch(cudnnTensorDescriptor_t tensor, int batch)
{
    return cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 3, 5, 7);
}

/* A descriptor's whole life. cuDNN refuses a batch of 0. */
static inline cudnnStatus_t use_tensor(int batch)
{
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    cudnnStatus_t status = set_batch(tensor, batch);
    cudnnDestroyTensorDescriptor(tensor);
    return status;
}

static inline cudnnStatus_t compute_softmax(void)
{
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t tensor;
    cudnnStatus_t status = cudnnCreate(&handle);
    if (status)
        return status;
    cudnnCreateTensorDescriptor(&tensor);
    set_batch(tensor, 2);
    float one = 1, zero = 0;
    void *x = NULL, *y = NULL;
    cudaMalloc(&x, 4096);
    cudaMalloc(&y, 4096);
    return cudnnSoftmaxForward(handle, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &one,
                               tensor, x, &zero, tensor, y);
}

/* What the C examples share. Like a framework, they give up with nothing but the status. */
#pragma once

#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(cudnnStatus_t status)
{
    if (status != CUDNN_STATUS_SUCCESS) {
        fprintf(stderr, "cuDNN error: %s\n", cudnnGetErrorString(status));
        exit(1);
    }
}

static inline cudnnTensorDescriptor_t new_tensor(int n, int c, int h, int w)
{
    cudnnTensorDescriptor_t tensor;
    check(cudnnCreateTensorDescriptor(&tensor));
    check(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, c, h, w));
    return tensor;
}

/* Zeroed floats on the GPU. */
static inline float *new_floats(size_t count)
{
    void *memory;
    cudaError_t status = cudaMalloc(&memory, count * sizeof(float));
    if (status != cudaSuccess ||
        (status = cudaMemset(memory, 0, count * sizeof(float))) != cudaSuccess) {
        fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        exit(1);
    }
    return (float *)memory;
}

#define IMAGES ((size_t)8 * 16 * 32 * 32)

/* A valid 3 by 3 convolution; `input` and `output` hold IMAGES floats, and so does `weights`. */
static inline void convolve(cudnnHandle_t handle, const float *input, const float *weights,
                            float *output)
{
    cudnnTensorDescriptor_t images = new_tensor(8, 16, 32, 32);
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    check(cudnnCreateFilterDescriptor(&filter));
    check(cudnnCreateConvolutionDescriptor(&convolution));
    check(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 16, 16, 3, 3));
    check(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
    const float one = 1, zero = 0;
    check(cudnnConvolutionForward(handle, &one, images, input, filter, weights, convolution,
                                  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &zero, images,
                                  output));
}

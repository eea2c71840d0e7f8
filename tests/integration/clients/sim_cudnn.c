/* Runs the named steps on cuDNN's legacy API, of any major, and prints the status of each. */
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudnnStatus_t status = (call);                                                             \
        if (status)                                                                                \
            return status;                                                                         \
    } while (0)

enum { BYTES = 1 << 20, INPUT = 8, HIDDEN = 16 };

static cudnnHandle_t handle;
static void *memory;
static const float one = 1, zero = 0;

static cudnnTensorDescriptor_t tensor(int n, int c, int h, int w)
{
    cudnnTensorDescriptor_t it;
    cudnnCreateTensorDescriptor(&it);
    cudnnSetTensor4dDescriptor(it, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, c, h, w);
    return it;
}

static cudnnStatus_t convolve(int channels, int size, int stride, int algorithm, size_t room,
                              void *x)
{
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    cudnnCreateFilterDescriptor(&filter);
    cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, 3, 3, 3);
    cudnnCreateConvolutionDescriptor(&convolution);
    cudnnSetConvolution2dDescriptor(convolution, 1, 1, stride, stride, 1, 1,
                                    CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    return cudnnConvolutionForward(handle, &one, tensor(2, channels, 8, 8), x, filter, memory,
                                   convolution, algorithm, memory, room, &zero,
                                   tensor(2, 4, size, size), memory);
}

static cudnnStatus_t normalise(int batch, double epsilon)
{
    cudnnTensorDescriptor_t x = tensor(batch, 2, 1, 1);
    return cudnnBatchNormalizationForwardInference(handle, CUDNN_BATCHNORM_SPATIAL, &one, &zero, x,
                                                   memory, x, memory, tensor(1, 2, 1, 1), memory,
                                                   memory, memory, memory, epsilon);
}

/* Fails unless the weights are those of a one-layer LSTM with two biases. */
static cudnnStatus_t recur(int length)
{
    const int lengths[] = {3, length};
    cudnnRNNDescriptor_t rnn;
    cudnnRNNDataDescriptor_t x, y;
    size_t size = 0;
    cudnnCreateRNNDescriptor(&rnn);
    cudnnCreateRNNDataDescriptor(&x);
    cudnnCreateRNNDataDescriptor(&y);
    TRY(cudnnSetRNNDataDescriptor(x, CUDNN_DATA_FLOAT, 0, 3, 2, INPUT, lengths, NULL));
    TRY(cudnnSetRNNDataDescriptor(y, CUDNN_DATA_FLOAT, 0, 3, 2, HIDDEN, lengths, NULL));
#if CUDNN_MAJOR == 7
    cudnnFilterDescriptor_t w;
    TRY(cudnnSetRNNDescriptor_v6(handle, rnn, HIDDEN, 1, NULL, 0, 0, CUDNN_LSTM, 0,
                                 CUDNN_DATA_FLOAT));
    TRY(cudnnGetRNNParamsSize(handle, rnn, tensor(2, INPUT, 1, 1), &size, CUDNN_DATA_FLOAT));
    cudnnCreateFilterDescriptor(&w);
    cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, (int)size / 4, 1, 1, 1);
    TRY(cudnnRNNForwardInferenceEx(handle, rnn, x, memory, NULL, NULL, NULL, NULL, w, memory, y,
                                   memory, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                   NULL, NULL, NULL, memory, BYTES));
#else
    TRY(cudnnSetRNNDescriptor_v8(rnn, 0, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, 0, 0, CUDNN_DATA_FLOAT,
                                 CUDNN_DATA_FLOAT, 0, INPUT, HIDDEN, HIDDEN, 1, NULL,
                                 CUDNN_RNN_PADDED_IO_ENABLED));
    TRY(cudnnGetRNNWeightSpaceSize(handle, rnn, &size));
    TRY(cudnnRNNForward(handle, rnn, CUDNN_FWD_MODE_INFERENCE, NULL, x, memory, y, memory, NULL,
                        NULL, NULL, NULL, NULL, NULL, size, memory, BYTES, memory, 0, NULL));
#endif
    return size == sizeof(float) * 4 * HIDDEN * (INPUT + HIDDEN + 2) ? 0
                                                                     : CUDNN_STATUS_INTERNAL_ERROR;
}

static cudnnStatus_t fill_memory(void)
{
    void *block;
    while (cudaMalloc(&block, BYTES) == cudaSuccess)
        continue;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t step(const char *name)
{
    static float on_host[1024];
#define STEP(word, call)                                                                           \
    if (!strcmp(name, word))                                                                       \
    return call
    STEP("create", cudnnCreate(&handle));
    STEP("fill", fill_memory());
    STEP("conv", convolve(3, 8, 1, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, BYTES, memory));
    STEP("channels", convolve(5, 8, 1, 0, 0, memory));
    STEP("output", convolve(3, 7, 1, 0, 0, memory));
    STEP("strided", convolve(3, 4, 2, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, BYTES, memory));
    STEP("workspace", convolve(3, 8, 1, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, 1, memory));
    STEP("host", convolve(3, 8, 1, 0, 0, on_host));
    STEP("norm", normalise(65535, 1e-5F));
    STEP("batch", normalise(65536, 1e-3));
    STEP("rnn", recur(2));
    STEP("masked", recur(0));
    STEP("add", cudnnAddTensor(handle, &one, tensor(1, 2, 1, 1), memory, &one, tensor(2, 2, 4, 4),
                               memory));
    STEP("unsimulated", cudnnIm2Col(handle, NULL, NULL, NULL, NULL, NULL));
    exit(2);
}

int main(int argc, char **argv)
{
    cudaMalloc(&memory, BYTES);
    for (int i = 1; i < argc; i++)
        puts(cudnnGetErrorString(step(argv[i])) + strlen("CUDNN_STATUS_"));
    return 0;
}

/* A plug-in that calls cuDNN, as a Python extension does. */
#include <cudnn.h>

int version(void)
{
    return (int)cudnnGetVersion();
}

int refuse(void)
{
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    return (int)cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 0, 1, 1, 1);
}

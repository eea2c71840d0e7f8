/* Gives a 3-channel image to a layer that was built for 4 channels. It fails with or without a GPU,
 * and cuDNN says only BAD_PARAM. tools/demo runs it. */
#include "support.h"

static void build_first_layer(cudnnTensorDescriptor_t image)
{
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    check(cudnnCreateFilterDescriptor(&filter));
    check(cudnnCreateConvolutionDescriptor(&convolution));
    check(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 64, 4, 7, 7));
    check(cudnnSetConvolution2dDescriptor(convolution, 3, 3, 2, 2, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
    int n, c, h, w;
    check(cudnnGetConvolution2dForwardOutputDim(convolution, image, filter, &n, &c, &h, &w));
    printf("the output is %d x %d x %d x %d\n", n, c, h, w);
}

int main(void)
{
    build_first_layer(new_tensor(8, 3, 224, 224));
    return 0;
}

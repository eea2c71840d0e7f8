/* A worker process trains a batch norm whose epsilon, 1e-5, is kept as a float. cuDNN before 7.5
 * answers BAD_PARAM. `tools/demo batch-norm` runs it. */
#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

#define CHANNELS 16

static void train(void)
{
    const float one = 1, zero = 0, epsilon = 1e-5F;
    cudnnHandle_t handle;
    check(cudnnCreate(&handle));
    cudnnTensorDescriptor_t images = new_tensor(8, CHANNELS, 32, 32),
                            channels = new_tensor(1, CHANNELS, 1, 1);
    float *input = new_floats(IMAGES), *output = new_floats(IMAGES);
    float *scale = new_floats(CHANNELS), *bias = new_floats(CHANNELS);
    float *mean = new_floats(CHANNELS), *variance = new_floats(CHANNELS);
    for (int step = 0; step < 3; step++) {
        check(cudnnBatchNormalizationForwardTraining(
            handle, CUDNN_BATCHNORM_SPATIAL, &one, &zero, images, input, images, output, channels,
            scale, bias, 0.1, mean, variance, epsilon, NULL, NULL));
        printf("step %d\n", step);
    }
}

int main(void)
{
    int status = 0;
    if (fork() == 0)
        train();
    else
        wait(&status);
    return status != 0;
}

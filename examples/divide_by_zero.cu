/* A kernel of the program's own fails an assertion, and the convolution after it takes the blame
 * with EXECUTION_FAILED. `tools/demo kernel-fault` runs it. */
#include "support.h"

#include <assert.h>

__global__ void center(float *values, float mean)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] -= mean;
}

__global__ void divide(float *values, int count)
{
    assert(count != 0);
    values[blockIdx.x * blockDim.x + threadIdx.x] /= count;
}

int main()
{
    cudnnHandle_t handle;
    check(cudnnCreate(&handle));
    float *images = new_floats(IMAGES), *weights = new_floats(IMAGES), *output = new_floats(IMAGES);
    int valid_pixels = 0;
    center<<<IMAGES / 256, 256>>>(images, 0.5f);
    divide<<<IMAGES / 256, 256>>>(images, valid_pixels);
    convolve(handle, images, weights, output);
    puts("done");
}

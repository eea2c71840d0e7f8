/* A thread is cancelled inside a launch, and another launches. With -DSTAND_IN, the launch. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <unistd.h>

#ifdef STAND_IN
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    (void)kernel, (void)grid, (void)block, (void)arguments, (void)stream;
    if (shared)
        pthread_cancel(pthread_self());
    pthread_testcancel();
    return cudaSuccess;
}
#else
static void *launch(void *shared)
{
    dim3 one = {1, 1, 1};
    cudaLaunchKernel(&one, one, one, NULL, (size_t)shared, NULL);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    void *result;
    alarm(20);
    pthread_create(&thread, NULL, launch, (void *)1);
    pthread_join(thread, &result);
    launch(NULL);
    return result != PTHREAD_CANCELED;
}
#endif

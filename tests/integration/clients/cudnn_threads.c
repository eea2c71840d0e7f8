/* Threads that meet at awkward moments. usage: cudnn_threads together|loading|forking [PLUGIN] */
#include <cudnn.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4

static pthread_barrier_t barrier;

/* Waits until the main thread has done its part. */
void wait_for_host(void)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static void *create_convolution(void *unused)
{
    pthread_barrier_wait(&barrier);
    cudnnConvolutionDescriptor_t convolution;
    cudnnCreateConvolutionDescriptor(&convolution);
    return unused;
}

static int together(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, create_convolution, NULL);
    return pthread_join(thread, NULL);
}

static void *load(void *plugin)
{
    return dlopen(plugin, RTLD_NOW);
}

static int visit(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    wait_for_host();
    return 1;
}

static void *walk(void *unused)
{
    dl_iterate_phdr(visit, NULL);
    return unused;
}

static int fail_in_child(void)
{
    int status = 0;
    if (fork() == 0) {
        alarm(20);
        exit(1);
    }
    wait(&status);
    return !WIFEXITED(status);
}

int main(int count, char **arguments)
{
    alarm(60);
    if (count < 3)
        return together();
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1);

    int loading = strcmp(arguments[1], "loading") == 0, failed = 0;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, loading ? load : walk, arguments[2]);
    pthread_barrier_wait(&barrier);
    if (loading)
        cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 0, 1, 1, 1);
    else
        failed = fail_in_child();
    pthread_barrier_wait(&barrier);
    return pthread_join(thread, NULL) || failed;
}

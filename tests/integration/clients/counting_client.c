/* counting_client WORK TIMES: does the work until it is warm and then TIMES more, and prints how
 * many blocks of the heap those took, and how many they kept. */
#include <cudnn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WARM 100

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's allocator, behind the counting one.
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size), *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier)

static atomic_long taken, freed;

void *malloc(size_t size)
{
    taken++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    taken++;
    return __libc_calloc(count, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    taken++;
    return __libc_memalign(alignment, size);
}

void *realloc(void *block, size_t size)
{
    taken++;
    freed += block != NULL;
    return __libc_realloc(block, size);
}

void free(void *block)
{
    freed += block != NULL;
    __libc_free(block);
}

static cudnnTensorDescriptor_t tensor;

static void *succeed(void *batch)
{
    const int n = (int)(size_t)batch, dims[] = {n, 3, 5, 7}, strides[] = {105, 35, 7, 1};
    const int64_t ids[] = {'x', 'y', 'w'};
    void *data[] = {batch, batch, batch};
    cudnnBackendDescriptor_t pack;
    if (cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, 3, 5, 7) ||
        cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, dims, strides) ||
        cudnnBackendCreateDescriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack) ||
        cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                 3, data) ||
        cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3,
                                 ids) ||
        cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                                 data) ||
        cudnnBackendFinalize(pack) || cudnnBackendDestroyDescriptor(pack))
        exit(9);
    return NULL;
}

static void *fail(void *batch)
{
    if (!cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT,
                                    -(int)(size_t)batch, 3, 5, 7))
        exit(9);
    return NULL;
}

static void repeat(const char *work, size_t times)
{
    void *(*step)(void *) = strstr(work, "failing") ? fail : succeed;
    for (size_t batch = 1; batch <= times; batch++) {
        pthread_t thread;
        if (!strstr(work, "threads"))
            step((void *)batch);
        else if (pthread_create(&thread, NULL, step, (void *)batch) || pthread_join(thread, NULL))
            exit(9);
    }
}

int main(int count, char **arguments)
{
    if (count != 3 || cudnnCreateTensorDescriptor(&tensor))
        return 2;
    repeat(arguments[1], WARM);
    long taken_before = taken, freed_before = freed;
    repeat(arguments[1], strtoul(arguments[2], NULL, 10));
    long more = taken - taken_before, kept = more - (freed - freed_before);
    printf("%ld %ld\n", more, kept);
    return 0;
}

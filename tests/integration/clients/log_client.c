/* log_client CALLS SCENARIO: sets a tensor to the batches 1 to CALLS as fast as it can, around the
 * scenario's own steps. The log must then show each batch once, in order. */
#include <cudnn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define LONG_ARRAY 3000

static int calls;
static const char *scenario;

static int is(const char *name)
{
    return strcmp(scenario, name) == 0;
}

static void set_batches(int first, int last)
{
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    for (int n = first; n <= last; n++)
        if (cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, 1, 1, 1))
            exit(9);
}

static void *set_all(void *unused)
{
    set_batches(1, calls);
    return unused;
}

/* As JSON, each of these lines is several times what a pipe keeps whole. */
static void *set_long_arrays(void *unused)
{
    static const int64_t zeros[LONG_ARRAY];
    for (int i = 0; i < calls; i++) {
        cudnnBackendDescriptor_t pack;
        cudnnBackendCreateDescriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack);
        cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                 LONG_ARRAY, zeros);
        cudnnBackendDestroyDescriptor(pack);
    }
    return unused;
}

/* In a parent and two children, each with several threads. */
static void crowd(void *(*work)(void *))
{
    work(NULL);
    int parent = 1;
    for (int i = 0; i < 2 && parent; i++)
        parent = fork() != 0;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    if (!parent)
        _exit(0);
    while (wait(NULL) > 0)
        continue;
}

/* The descriptors from 3 to 999, the log's among them, become a file of the program's. */
static void reuse_descriptors(void)
{
    set_batches(1, calls / 2);
    int own = fileno(tmpfile());
    for (int descriptor = 3; descriptor < 1000; descriptor++)
        dup2(own, descriptor);
    set_batches(calls / 2 + 1, calls);
    struct stat status;
    fstat(own, &status);
    printf("%ld bytes in my file\n", (long)status.st_size);
}

static void die_unseen(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void print_writes(void)
{
    char line[64];
    for (FILE *file = fopen("/proc/self/io", "r"); file && fgets(line, sizeof line, file);)
        if (strncmp(line, "syscw: ", 7) == 0)
            fputs(line + 7, stdout);
}

static void end(void)
{
    if (is("abort") || is("handler-before") || is("handler-after"))
        abort();
    if (is("crash"))
        *(volatile int *)8 = 0; // NOLINT: the scenario.
    if (is("_exit"))
        _exit(0);
    if (is("_Exit"))
        _Exit(0);
    if (is("quick_exit"))
        quick_exit(0);
    if (is("pthread_exit"))
        pthread_exit(NULL);
    if (is("daemon") && daemon(1, 1) != 0)
        exit(9);
    if (is("kill"))
        raise(SIGKILL);
    if (is("pause"))
        pause();
    if (is("failure"))
        cudnnSetTensor4dDescriptor(NULL, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 0, 1, 1, 1);
    if (is("writes"))
        print_writes();
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    calls = (int)strtol(arguments[1], NULL, 10);
    scenario = arguments[2];
    if (is("handler-after")) {
        /* A failure puts the shim's handler in place. */
        cudnnSetFilter4dDescriptor(NULL, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 1, 1);
    }
    if (is("handler-before") || is("handler-after"))
        signal(SIGABRT, die_unseen);
    if (is("crowd") || is("long-lines"))
        crowd(is("crowd") ? set_all : set_long_arrays);
    else if (is("reuse"))
        reuse_descriptors();
    else
        set_all(NULL);
    end();
    puts("done");
    return 0;
}

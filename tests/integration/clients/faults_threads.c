/* Forks and exits while other threads are inside calls. usage: faults_threads SCENARIO */
#include "faults.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define THREADS 3
#define FORKS 60
/* cuDNN 9 has a lock of its own, which a fork can leave taken. */
#define CHILD_MAY_CALL (CUDNN_MAJOR < 9)

static cudnnTensorDescriptor_t shared[THREADS];
static atomic_int started;
static atomic_bool stop;
static sem_t inside;
static pthread_t threads[THREADS], first_thread;

static void set_strides(cudnnTensorDescriptor_t tensor)
{
    cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, (int[]){2, 3, 5, 7},
                               (int[]){105, 35, 7, 1});
}

static void *keep_calling(void *own)
{
    void *cudnn9 = CUDNN_MAJOR == 9 ? dlopen("libcudnn.so.9", RTLD_NOW) : NULL;
    for (int i = 0; !stop; i++) {
        for (int j = 0; j < 50; j++)
            set_strides(own);
        /* Each has the shim look through the loaded libraries. */
        for (int j = 0; cudnn9 && j < 500; j++)
            if (!dlsym(cudnn9, "cudnnGetVersion"))
                say("a missing function");
        if (use_tensor(1) || !use_tensor(0))
            say("a wrong status");
        started += i == 0;
    }
    return NULL;
}

static void start_threads(void)
{
    for (int i = 0; i < THREADS; i++) {
        cudnnCreateTensorDescriptor(&shared[i]);
        pthread_create(&threads[i], NULL, keep_calling, shared[i]);
    }
    while (started < THREADS)
        usleep(1000);
}

static void in_child(void (*work)(void))
{
    int status;
    if (fork() == 0) {
        alarm(20);
        work();
        _exit(4);
    }
    wait(&status);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 4)
        return;
    say("a child hung or crashed");
    _exit(1);
}

static void call_and_load(void)
{
    /* Were each to wait for a lock that the fork left taken, the alarm would ring. */
    for (int i = 0; CHILD_MAY_CALL && i < 50 * THREADS; i++)
        set_strides(shared[i % THREADS]);
    if ((CHILD_MAY_CALL && !use_tensor(0)) || !dlopen("libresolv.so.2", RTLD_NOW))
        abort();
}

static void forking(void)
{
    start_threads();
    for (int i = 0; i < FORKS; i++)
        in_child(call_and_load);
    stop = 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static int stay(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&inside);
    while (!stop)
        usleep(1000);
    return 1;
}

static void *walk(void *unused)
{
    dl_iterate_phdr(stay, NULL);
    return unused;
}

static void call_anew(void)
{
    cudnnFilterDescriptor_t filter;
    if (cudnnCreateFilterDescriptor(&filter) || !use_tensor(0))
        abort();
}

/* As when the program's own thread throws, or takes a backtrace, at the moment of a fork. */
static void forking_in_a_walk(void)
{
    use_tensor(1);
    sem_init(&inside, 0, 0);
    pthread_create(threads, NULL, walk, NULL);
    sem_wait(&inside);
    in_child(call_anew);
    stop = 1;
    pthread_join(threads[0], NULL);
}

static void linger(void)
{
    usleep(20000);
}

static void returning(void)
{
    atexit(linger);
    start_threads();
}

static void failing(void)
{
    returning();
    exit(3);
}

static void *outlive(void *unused)
{
    pthread_join(first_thread, NULL);
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    static const int dims[] = {2, 0, 5, 7}, strides[] = {105, 35, 7, 1};
    say(cudnnGetErrorString(
        cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, dims, strides)));
    /* Enough for the log to start its thread, which must not keep the process alive. */
    for (int i = 0; i < 3000; i++)
        set_batch(tensor, 1);
    return unused;
}

static void leaving_first(void)
{
    first_thread = pthread_self();
    pthread_create(threads, NULL, outlive, NULL);
    pthread_exit(NULL);
}

static void fail_at_thread_exit(void *unused)
{
    (void)unused;
    say(cudnnGetErrorString(use_tensor(0)));
}

static void *fail_while_cancelled(void *unused)
{
    pthread_key_t key;
    pthread_key_create(&key, fail_at_thread_exit);
    pthread_setspecific(key, &stop);
    pthread_cancel(pthread_self());
    cudnnSetTensor4dDescriptor(NULL, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1);
    dlopen("libcudnn.so.99", RTLD_NOW);
    stop = dlerror() != NULL;
    pthread_testcancel();
    return unused;
}

static void cancelled(void)
{
    use_tensor(1);
    pthread_create(threads, NULL, fail_while_cancelled, NULL);
    pthread_join(threads[0], NULL);
    say(stop ? "cancelled where it asked to be" : "cancelled early");
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"forking", forking}, {"forking-in-a-walk", forking_in_a_walk}, {"returning", returning},
        {"failing", failing}, {"leaving-first", leaving_first},         {"cancelled", cancelled},
        {NULL, NULL},
    };
    alarm(300);
    find_scenario(scenarios, arguments[count - 1])->run();
    say("done");
    return 0;
}

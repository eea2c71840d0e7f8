/* Runs a scenario on a small stack. usage: faults_stack SCENARIO thread|fiber KIB */
#include "faults.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

static void idle(void)
{
}

static void healthy(void)
{
    say(cudnnGetErrorString(use_tensor(1)));
}

static void refused(void)
{
    say(cudnnGetErrorString(use_tensor(0)));
}

static void computing(void)
{
    say(cudnnGetErrorString(compute_softmax()));
}

static void call_back(cudnnSeverity_t severity, void *unused, const cudnnDebug_t *debug,
                      const char *message)
{
    (void)severity, (void)unused, (void)debug, (void)message;
    cudaGetErrorName(cudaSuccess);
}

static void nesting(void)
{
    cudnnSetCallback(CUDNN_SEV_INFO_EN, NULL, call_back);
    healthy();
}

static void allocating(void)
{
    void *memory;
    say(cudaGetErrorName(cudaMalloc(&memory, (size_t)1 << 50)));
    exit(3);
}

static void loading(void)
{
    dlopen("libcudnn.so.99", RTLD_NOW);
    say(dlerror());
    exit(3);
}

static void aborting(void)
{
    refused();
    abort();
}

static void crashing(void)
{
    set_batch((cudnnTensorDescriptor_t)16, 1);
}

static void leaving(void)
{
    refused();
    _exit(3);
}

static void asking(void)
{
    int (*explain)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "cudnnguard_explain");
    int (*save)(const char *) =
        (int (*)(const char *))dlsym(RTLD_DEFAULT, "cudnnguard_save_report");
    size_t (*last)(char *, size_t, int) =
        (size_t(*)(char *, size_t, int))dlsym(RTLD_DEFAULT, "cudnnguard_last_finding");
    void *memory;
    cudaMalloc(&memory, (size_t)1 << 50);
    if (explain && (explain() != 1 || save("saved.json") != 0 || last(NULL, 0, 0) == 0))
        say("the shim did not answer");
}

static const struct scenario scenarios[] = {
    {"idle", idle},       {"healthy", healthy},     {"nesting", nesting},
    {"refused", refused}, {"computing", computing}, {"allocating", allocating},
    {"loading", loading}, {"aborting", aborting},   {"crashing", crashing},
    {"leaving", leaving}, {"asking", asking},       {NULL, NULL},
};

static void *start_thread(void *scenario)
{
    ((const struct scenario *)scenario)->run();
    return NULL;
}

static void run_in_thread(const struct scenario *scenario, size_t size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    size_t least = (size_t)PTHREAD_STACK_MIN;
    if (pthread_attr_setstacksize(&attributes, size < least ? least : size) ||
        pthread_create(&thread, &attributes, start_thread, (void *)scenario))
        exit(97);
    pthread_join(thread, NULL);
}

static void run_in_fiber(const struct scenario *scenario, size_t size)
{
    static ucontext_t here, there;
    size_t guard = 1 << 20;
    /* Low, so that any stack of the shim's lies above it. */
    char *stack =
        mmap((void *)(1 << 30), guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + guard, size, PROT_READ | PROT_WRITE);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack + guard, .ss_size = size};
    there.uc_link = &here;
    makecontext(&there, scenario->run, 0);
    swapcontext(&here, &there);
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 99;
    (strcmp(arguments[2], "fiber") ? run_in_thread : run_in_fiber)(
        find_scenario(scenarios, arguments[1]), strtoul(arguments[3], NULL, 10) * 1024);
    say("done");
    return 0;
}

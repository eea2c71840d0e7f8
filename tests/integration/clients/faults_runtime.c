/* Scenarios around the runtime's calls, for the simulated GPU. usage: faults_runtime SCENARIO */
#include "faults.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>

#define TOO_MUCH ((size_t)1 << 45)

void *__libc_malloc(size_t size); // NOLINT(bugprone-reserved-identifier): glibc's own name.

static void *device, *page;
static volatile sig_atomic_t in_handler;
static void (*leave)(int);
static sem_t inside;

/* The signal may have interrupted malloc, whose lock is then taken. */
void *malloc(size_t size)
{
    if (in_handler)
        say("malloc in a signal handler");
    return __libc_malloc(size);
}

static void on_term(int signal)
{
    in_handler = signal;
    leave(1);
}

static void leave_from_handler(void (*how)(int))
{
    cudaMalloc(&device, TOO_MUCH);
    cudaMalloc(&device, 8);
    leave = how;
    signal(SIGTERM, on_term);
    raise(SIGTERM);
}

static void by_exit(void)
{
    leave_from_handler(exit);
}

static void by_posix_exit(void)
{
    leave_from_handler(_exit);
}

static void by_c99_exit(void)
{
    leave_from_handler(_Exit);
}

static void unprotect(int signal)
{
    (void)signal;
    mprotect(page, 4096, PROT_READ); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void ignore(int signal)
{
    (void)signal;
}

/* As a garbage collector does. The refused tensor has the shim install its handlers. */
static void repairing(void)
{
    signal(SIGSEGV, unprotect);
    signal(SIGABRT, ignore);
    cudaMalloc(&device, 8);
    use_tensor(0);
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    say(cudaGetErrorName(cudaMemcpy(device, page, 8, cudaMemcpyHostToDevice)));
    raise(SIGABRT);
    exit(cudaMalloc(&device, TOO_MUCH));
}

static int stay(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&inside);
    return pause();
}

static void *walk(void *unused)
{
    dl_iterate_phdr(stay, NULL);
    return unused;
}

static void forking_in_a_walk(void)
{
    pthread_t thread;
    int status;
    cudaMalloc(&device, 8);
    sem_init(&inside, 0, 0);
    pthread_create(&thread, NULL, walk, NULL);
    sem_wait(&inside);
    if (fork() == 0) {
        alarm(20);
        say(cudaMalloc(&device, 8) ? "refused" : "allowed");
        _exit(0);
    }
    wait(&status);
    _exit(status != 0);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"exit", by_exit},
        {"_exit", by_posix_exit},
        {"_Exit", by_c99_exit},
        {"repairing", repairing},
        {"forking-in-a-walk", forking_in_a_walk},
        {NULL, NULL},
    };
    if (count != 2)
        return 99;
    find_scenario(scenarios, arguments[1])->run();
    return 0;
}

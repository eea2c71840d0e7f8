/* A linked cuDNN client that prints all that it can observe. usage: cudnn_client SCENARIO */
#include <cudnn.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static cudnnTensorDescriptor_t tensor;

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        int shown = (int)(call);                                                                   \
        printf("%s = %d, errno %d\n", #call, shown, errno);                                        \
    } while (0)

static int set_batch(int batch)
{
    return (int)cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 64,
                                           56, 56);
}

static void show_error_state(void)
{
    const char *message = dlerror();
    printf("dlerror: %s\n", message ? message : "none");
#if CUDNN_MAJOR >= 9
    char text[512] = "";
    cudnnGetLastErrorString(text, sizeof text);
    printf("last error: %s\n", text);
#endif
}

static void show_signals(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        printf("%d%d", action.sa_handler == SIG_DFL, sigismember(&blocked, signal));
    }
    printf(", next descriptor %d\n", open("/dev/null", O_RDONLY));
}

static int healthy(void)
{
    size_t size = 0;
    SHOW(set_batch(32));
    SHOW(cudnnGetTensorSizeInBytes(tensor, &size));
    SHOW(cudnnDestroyTensorDescriptor(tensor));
    printf("%zu bytes\n", size);
    show_error_state();
    show_signals();
    return 0;
}

static int failing(void)
{
    /* cuDNN's own first look-up would free the message below. */
    set_batch(1);
    /* One message that is read but still in use, and one that is unread. */
    dlopen("libfirst-absent.so", RTLD_NOW);
    const char *read = dlerror();
    SHOW(set_batch(0));
    printf("still: %s\n", read);
    dlopen("libsecond-absent.so", RTLD_NOW);
    SHOW(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, -1, 1, 1));
    show_error_state();
    show_error_state();

    /* A success clears the unread message, as it would without the shim. */
    dlopen("libthird-absent.so", RTLD_NOW);
    SHOW(cudnnSetTensor4dDescriptor(NULL, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
    dlopen(NULL, RTLD_NOW);
    show_error_state();

    cudnnHandle_t handle;
    SHOW(cudnnCreate(&handle));
    show_error_state();
    return 3;
}

static int repeating(void)
{
    for (int i = 0; i < 1000; i++)
        set_batch(-i);
    return 0;
}

static int aborting(void)
{
    set_batch(0);
    abort();
}

static void on_abort(int signal, siginfo_t *info, void *context)
{
    (void)context;
    printf("handled %d, code %d\n", signal, info->si_code);
    _exit(7);
}

static int aborting_with_handler(void)
{
    sigaction(SIGABRT, &(struct sigaction){.sa_sigaction = on_abort, .sa_flags = SA_SIGINFO}, NULL);
    return aborting();
}

static int crashing(void)
{
    set_batch(0);
    return raise(SIGSEGV);
}

static int terminated(void)
{
    set_batch(0);
    return raise(SIGTERM);
}

static int forking(void)
{
    set_batch(0);
    if (fork() == 0)
        exit(set_batch(1) + 1);
    wait(NULL);
    return 0;
}

static int restoring_handler(void)
{
    set_batch(0);
    signal(SIGABRT, signal(SIGABRT, SIG_IGN));
    return kill(getpid(), SIGABRT);
}

static int locating(void)
{
    void *functions[] = {(void *)cudnnCreate,
                         dlsym(dlopen("libcudnn.so.9", RTLD_NOW), "cudnnCreate")};
    for (size_t i = 0; i < 2; i++) {
        Dl_info info;
        if (dladdr(functions[i], &info))
            printf("%s %s\n", info.dli_fname, info.dli_sname);
    }
    return 0;
}

static void *fail_again(void *unused)
{
    cudnnSetTensor4dDescriptor(NULL, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1);
    return unused;
}

/* Closes every descriptor as a daemon does, and then owns all the numbers. */
static int reusing_descriptors(void)
{
    set_batch(0);
    for (int file = 3; file < 600; file++)
        close(file);
    FILE *own = tmpfile();
    for (int file = 4; file < 600; file++)
        dup2(fileno(own), file);
    pthread_t thread;
    pthread_create(&thread, NULL, fail_again, NULL);
    pthread_join(thread, NULL);
    printf("%ld bytes in my file\n", (long)lseek(fileno(own), 0, SEEK_END));
    return 0;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } scenarios[] = {
        {"healthy", healthy},
        {"failing", failing},
        {"repeating", repeating},
        {"aborting", aborting},
        {"aborting-with-handler", aborting_with_handler},
        {"crashing", crashing},
        {"terminated", terminated},
        {"forking", forking},
        {"restoring-handler", restoring_handler},
        {"locating", locating},
        {"reusing-descriptors", reusing_descriptors},
    };
    setvbuf(stdout, NULL, _IONBF, 0);
    SHOW(cudnnCreateTensorDescriptor(&tensor));
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0)
            return scenarios[i].run();
    return 99;
}

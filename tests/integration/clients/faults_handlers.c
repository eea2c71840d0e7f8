/* A framework's crash handler. usage: faults_handlers STYLE before|after EVENT
 * It is installed before or after a failure, which is when the shim installs its own. */
#include "faults.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static const int signals[] = {SIGSEGV, SIGABRT};
static struct sigaction older[NSIG];
static sigjmp_buf recovery;

static void describe(int signal, const siginfo_t *info)
{
    sigset_t blocked;
    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigaltstack(NULL, &stack);
    say(signal == SIGABRT ? "an abort" : "a fault");
    say(info->si_code <= 0 ? "sent" : (size_t)info->si_addr < 4096 ? "near NULL" : "elsewhere");
    say(sigismember(&blocked, signal) ? "blocked" : "not blocked");
    say(sigismember(&blocked, SIGUSR1) ? "its mask holds" : "its mask is lost");
    say(sigismember(&blocked, SIGUSR2) ? "its mask grew" : "and no more");
    say(stack.ss_flags & SS_ONSTACK ? "on the signal stack" : "on the thread's stack");
}

/* As glog, and so Paddle. */
static void raise_by_default(int number, siginfo_t *info, void *context)
{
    (void)context;
    describe(number, info);
    signal(number, SIG_DFL);
    raise(number);
}

/* As Python's faulthandler, and LLVM. */
static void restore_and_raise(int signal, siginfo_t *info, void *context)
{
    (void)context;
    describe(signal, info);
    sigaction(signal, &older[signal], NULL);
    raise(signal);
}

/* As PyTorch, and the JVM. */
static void chain(int signal, siginfo_t *info, void *context)
{
    if (older[signal].sa_handler == SIG_DFL) {
        raise_by_default(signal, info, context);
        return;
    }
    describe(signal, info);
    older[signal].sa_sigaction(signal, info, context);
}

/* As Open MPI, which relies on SA_RESETHAND. */
static void only_describe(int signal, siginfo_t *info, void *context)
{
    (void)context;
    describe(signal, info);
}

static void leave(int signal, siginfo_t *info, void *context)
{
    (void)context;
    describe(signal, info);
    _exit(7);
}

static void recover(int signal, siginfo_t *info, void *context)
{
    (void)context;
    describe(signal, info);
    siglongjmp(recovery, 1);
}

static void install(const char *name)
{
    static const struct {
        const char *name;
        void (*handler)(int, siginfo_t *, void *);
        unsigned flags;
    } styles[] = {
        {"default", raise_by_default, 0}, {"restoring", restore_and_raise, SA_ONSTACK | SA_NODEFER},
        {"chaining", chain, SA_ONSTACK},  {"once", only_describe, SA_RESETHAND},
        {"leaving", leave, SA_ONSTACK},   {"recovering", recover, SA_ONSTACK},
    };
    for (size_t i = 0; i < COUNT(styles); i++) {
        struct sigaction action = {.sa_sigaction = styles[i].handler,
                                   .sa_flags = (int)(styles[i].flags | SA_SIGINFO)};
        sigaddset(&action.sa_mask, SIGUSR1);
        for (size_t j = 0; j < COUNT(signals) && strcmp(name, styles[i].name) == 0; j++)
            sigaction(signals[j], &action, &older[signals[j]]);
    }
}

static void use_signal_stack(void)
{
    size_t guard = 1 << 20, size = ((size_t)SIGSTKSZ + 4095) / 4096 * 4096;
    char *stack = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + guard, size, PROT_READ | PROT_WRITE);
    sigaltstack(&(stack_t){.ss_sp = stack + guard, .ss_size = size}, NULL);
}

static void fault(void)
{
    static int *volatile nowhere;
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

static void fault_in_cudnn(void)
{
    set_batch((cudnnTensorDescriptor_t)16, 1);
}

static void overflow(void)
{
    static void (*volatile deeper)(void) = overflow;
    volatile char room[1024];
    room[0] = 0;
    deeper();
    room[1] = room[0];
}

int main(int count, char **arguments)
{
    static const struct scenario events[] = {
        {"abort", abort},       {"fault", fault}, {"fault-in-cudnn", fault_in_cudnn},
        {"overflow", overflow}, {NULL, NULL},
    };
    if (count != 4)
        return 99;
    alarm(60);
    use_signal_stack();
    install(strcmp(arguments[2], "before") == 0 ? arguments[1] : "");
    use_tensor(0);
    install(strcmp(arguments[2], "after") == 0 ? arguments[1] : "");
    if (!sigsetjmp(recovery, 1))
        find_scenario(events, arguments[3])->run();
    say(cudnnGetErrorString(use_tensor(1)));
    say(cudnnGetErrorString(set_batch(NULL, 1)));
    return 0;
}

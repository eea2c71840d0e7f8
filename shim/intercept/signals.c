#include "intercept/signals.h"

#include "intercept/process.h"
#include "report/log.h"
#include "support/lock.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

struct hook {
    int signal;
    struct sigaction previous;
    bool installed, kept;
};

static struct hook abort_hook = {.signal = SIGABRT}, fault_hook = {.signal = SIGSEGV};
static int borrowers;
static struct cg_lock lock;

static void handle(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    const struct sigaction *previous =
        signal == SIGABRT ? &abort_hook.previous : &fault_hook.previous;
    /* Put back by signal(), or called by a later handler, we get no `info`. */
    struct sigaction now;
    bool informed = sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == handle &&
                    now.sa_flags & SA_SIGINFO;
    bool sent = !informed || info->si_code <= 0;
    bool null_call = signal == SIGSEGV && !sent && !info->si_addr;
    /* Some runtimes handle faults as a matter of course, and go on. */
    if (signal == SIGABRT || null_call || previous->sa_handler == SIG_DFL)
        cg_end_by_signal(signal, null_call, informed && sent && info->si_pid != getpid());
    errno = saved_errno;

    if (previous->sa_handler == SIG_DFL) {
        sigaction(signal, previous, NULL);
        /* A fault comes again by itself, with its own details, when we return. */
        if (sent)
            raise(signal);
    } else if (previous->sa_flags & SA_SIGINFO) {
        previous->sa_sigaction(signal, info, context);
    } else {
        previous->sa_handler(signal);
    }
}

static void install(struct hook *hook)
{
    if (hook->installed || cg_log_settings()->log == CG_LOG_OFF ||
        sigaction(hook->signal, NULL, &hook->previous) != 0 || hook->previous.sa_handler == SIG_IGN)
        return;
    /* With the old handler's mask and flags, so that it runs as it expects to. */
    struct sigaction ours = hook->previous;
    ours.sa_sigaction = handle;
    ours.sa_flags |= SA_SIGINFO;
    /* Explaining an abort takes more room than a signal stack has. */
    if (hook->signal == SIGABRT)
        ours.sa_flags &= ~SA_ONSTACK;
    hook->installed = sigaction(hook->signal, &ours, NULL) == 0;
}

static void uninstall(struct hook *hook)
{
    struct sigaction now;
    if (!hook->installed || hook->kept || sigaction(hook->signal, NULL, &now) != 0)
        return;
    /* Whoever replaced us may chain to us, and installing over them again would close a loop. */
    hook->kept = now.sa_sigaction != handle;
    hook->installed = hook->kept || sigaction(hook->signal, &hook->previous, NULL) != 0;
}

void cg_signals_borrow(void)
{
    if (!cg_lock(&lock))
        return;
    borrowers++;
    install(&abort_hook);
    cg_unlock(&lock);
}

void cg_signals_return(void)
{
    if (!cg_lock(&lock))
        return;
    if (borrowers > 0 && --borrowers == 0)
        uninstall(&abort_hook);
    cg_unlock(&lock);
}

void cg_signals_keep(bool null_call)
{
    if (!cg_lock(&lock))
        return;
    install(&abort_hook);
    abort_hook.kept = true;
    if (null_call)
        install(&fault_hook);
    cg_unlock(&lock);
}

void cg_signals_after_fork(void)
{
    cg_unlock(&lock);
    if (borrowers) {
        borrowers = 0;
        uninstall(&abort_hook);
    }
}

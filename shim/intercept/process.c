#include "intercept/process.h"

#include "facts/load_error.h"
#include "facts/python.h"
#include "intercept/failure.h"
#include "intercept/held.h"
#include "intercept/ledger.h"
#include "intercept/route.h"
#include "intercept/signals.h"
#include "intercept/watch.h"
#include "loader/dl.h"
#include "report/log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static double start_time;
static bool forked;
static atomic_bool started, ending_begun, ending_told;

#define LONGEST_WAIT_SECONDS 5

static void after_fork(void)
{
    int saved_errno = errno;
    forked = true;
    ending_begun = false;
    ending_told = false;
    cg_log_after_fork();
    cg_route_after_fork();
    cg_held_after_fork();
    cg_ledger_after_fork();
    cg_signals_after_fork();
    errno = saved_errno;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
    started = true;
}

const struct cg_settings *cg_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return cg_log_settings();
}

bool cg_has_started(void)
{
    return started;
}

bool cg_is_forked(void)
{
    return forked;
}

/* Static, to spare a signal stack; only the first ending is ever looked at. */
static struct cg_ending *begin_ending(void)
{
    static struct cg_ending ending;
    static CG_THREAD_LOCAL bool is_ours;
    if (atomic_exchange(&ending_begun, true)) {
        /* Threads tend to fail together, and the second must not end the process too soon. */
        for (double deadline = cg_now() + LONGEST_WAIT_SECONDS;
             !is_ours && !ending_told && cg_now() < deadline;)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        return NULL;
    }
    is_ours = true;
    ending = (struct cg_ending){.time = cg_now()};
    cg_python_ending(&ending);
    return &ending;
}

static void finish_ending(const struct cg_ending *ending)
{
    cg_held_print_best_fit(ending);
    cg_ledger_close(true);
    ending_told = true;
}

void cg_end_by_signal(int signal, bool null_call, bool from_outside)
{
    struct cg_ending *ending = begin_ending();
    if (!ending)
        return;
    ending->signal = signal;
    ending->null_call = null_call;
    ending->from_outside = from_outside;
    const struct cg_frame *frame = cg_current_frame();
    if (frame && signal == SIGABRT && !from_outside && !frame->returned)
        cg_on_aborted_call(frame, false);
    finish_ending(ending);
}

/* A program need not read dlerror, and a statically linked runtime never does. The load failed at
 * some time since the start, and we assume the earliest. */
static void note_unread_load_error(void)
{
    struct cg_dl_state state = cg_dl_save();
    if (state.unread && cg_may_concern_nvidia(state.unread) && !cg_is_python())
        cg_on_load_error(state.unread, NULL, start_time);
    free(state.unread);
}

static void end_by_exit(int status, void *unused)
{
    (void)unused;
    if ((status & 0xff) == 0) {
        cg_ledger_close(false);
        return;
    }
    struct cg_ending *ending = begin_ending();
    if (!ending)
        return;
    ending->exit_status = status & 0xff;
    const struct cg_frame *frame = cg_current_frame();
    /* exit() from a signal handler also finds us inside a call, through no fault of the call's. */
    if (frame && !frame->returned)
        cg_on_aborted_call(frame, true);
    if (cg_version_demanded(ending))
        cg_on_refused_build(cg_version_demanded(ending));
    if (cg_ledger_is_empty())
        note_unread_load_error();
    finish_ending(ending);
}

/* Registered this early, the handler runs after the program's own, and its words come last. */
__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    start_time = cg_now();
    cg_log_note_stderr();
    /* Found now: a forked child that looks later can hang on a lock of the loader. */
    cg_dl_real(CG_DLERROR);
    on_exit(end_by_exit, NULL);
    errno = saved_errno;
}

#include "intercept/failure.h"

#include "diagnose/arguments.h"
#include "diagnose/diagnose.h"
#include "facts/gather.h"
#include "facts/load_error.h"
#include "facts/parts.h"
#include "facts/python.h"
#include "intercept/held.h"
#include "intercept/ledger.h"
#include "intercept/process.h"
#include "intercept/route.h"
#include "intercept/signals.h"
#include "loader/dl.h"
#include "loader/objects.h"
#include "record/capture.h"
#include "report/log.h"
#include "support/lock.h"
#include "support/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Too large for a stack, and sometimes needed in a signal handler. */
struct inquiry {
    struct cg_facts facts;
    struct cg_report report;
    cg_word snapshot[4096];
};

struct occasion {
    uint64_t key;
    const void *caller, *provider;
    double time;
    bool ending;            /* In a signal or exit handler. */
    bool only_if_explained; /* What happened is no failure unless a rule says so. */
};

static atomic_bool driver_has_failed; /* In a wrapped call. */

static uint64_t mix_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t mix(uint64_t hash, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = mix_word(hash, (unsigned char)text[i]);
    return hash;
}

static uint64_t key_of(const void *what, const void *caller, int status)
{
    return mix_word(mix_word(mix_word(1, (uintptr_t)what), (uintptr_t)caller), (uint64_t)status);
}

static bool is_known(uint64_t key, const struct cg_call *call, int status)
{
    return cg_ledger_recur(key) || cg_held_renew(key, call, status);
}

static struct inquiry *open_inquiry(enum cg_failure_kind kind, const struct cg_function *function)
{
    cg_start();
    struct inquiry *inquiry = cg_pages(sizeof *inquiry);
    if (inquiry) {
        inquiry->facts.failure.kind = kind;
        inquiry->facts.failure.function = function;
    }
    return inquiry;
}

static void investigate(struct inquiry *inquiry, const struct occasion *occasion)
{
    const struct cg_failure *failure = &inquiry->facts.failure;
    struct cg_report *report = &inquiry->report;
    struct cg_scene scene = {NULL, occasion->provider, !occasion->ending && !cg_is_forked()};
    cg_gather(&inquiry->facts, &scene);
    cg_diagnose(&inquiry->facts, &report->finding);
    report->stamp = cg_stamp_now();
    cg_word result = (cg_word)failure->status;
    if (failure->call)
        cg_report_call(report, failure->call, failure->kind == CG_CALL_FAILED ? &result : NULL);
    if (occasion->caller)
        cg_name_stack(&report->stack, occasion->caller, !cg_is_routine(failure));
}

static bool is_foreign_interface(const char *file)
{
    return cg_is_library(file, "libffi") || cg_starts(file, "_cffi_backend") ||
           cg_starts(file, "_ctypes");
}

static void record(const struct inquiry *inquiry, const struct occasion *occasion)
{
    const struct cg_failure *failure = &inquiry->facts.failure;
    if (cg_is_routine(failure)) {
        struct cg_held held = {failure->kind, "", cg_concerns_driver(failure), occasion->time,
                               is_foreign_interface(inquiry->report.stack.frames[0].file)};
        CG_COPY(held.subject, failure->function       ? failure->function->name
                              : *failure->load.symbol ? failure->load.symbol
                                                      : inquiry->facts.wanted);
        cg_hold(occasion->key, &held, cg_superseding_function(failure), &inquiry->report);
    } else {
        cg_ledger_print(occasion->key, &inquiry->report);
    }
    if (!occasion->ending) {
        cg_signals_keep(failure->kind == CG_LOOKUP_FAILED);
        cg_python_watch();
    }
}

static void conclude(struct inquiry *inquiry, const struct occasion *occasion)
{
    investigate(inquiry, occasion);
    if (!occasion->only_if_explained || inquiry->report.finding.code != CG_UNEXPLAINED)
        record(inquiry, occasion);
    cg_free_pages(inquiry, sizeof *inquiry);
}

/* Wrappers and foreign function interfaces make all their calls from one place, so two failures
 * there are the same only if they break the same rule. */
static uint64_t key_of_call(const struct cg_frame *frame, const struct cg_call *call, int status)
{
    uint64_t key = key_of(frame->function, frame->caller, status);
    const struct cg_family *family = cg_family_of(frame->function);
    struct cg_finding *finding = family->library == CG_CUDNN ? calloc(1, sizeof *finding) : NULL;
    if (finding && cg_check_arguments(&(struct cg_check){call, family, 0, finding},
                                      cg_classify(frame->function, status))) {
        key = mix(key, finding->rule, strlen(finding->rule));
        key = mix(key, finding->argument, strcspn(finding->argument, "["));
    }
    free(finding);
    struct cg_descriptor descriptor = cg_descriptor_named(call, "descriptor");
    return mix_word(key, (uintptr_t)cg_graph_type_of(&descriptor));
}

/* One failure shows twice: from its call, and from the read that clears it. */
static bool is_echo(const struct cg_function *function, int status)
{
    static CG_THREAD_LOCAL int last_status;
    if (cg_family_of(function)->library != CG_CUDART)
        return false;
    bool echo = status == last_status && strstr(function->name, "LastError");
    last_status = status;
    return echo;
}

void cg_on_failed_call(const struct cg_frame *frame, const struct cg_call *call, int status)
{
    if (is_echo(frame->function, status))
        return;
    struct occasion occasion = {.key = key_of_call(frame, call, status),
                                .caller = frame->caller,
                                .provider = (const void *)frame->real,
                                .time = cg_now()};
    if (is_known(occasion.key, call, status))
        return;
    /* Another preloaded tool may stand between us and the library. */
    const struct cg_family *family = cg_family_of(frame->function);
    struct cg_symbol symbol;
    if (!cg_symbol_at(occasion.provider, frame->function->name, family->node, &symbol) ||
        !*symbol.version)
        occasion.provider = cg_route_provider(family);

    struct inquiry *inquiry = open_inquiry(CG_CALL_FAILED, frame->function);
    if (!inquiry)
        return;
    inquiry->facts.failure.call = call;
    inquiry->facts.failure.status = status;
    if (cg_concerns_driver(&inquiry->facts.failure))
        driver_has_failed = true;
    conclude(inquiry, &occasion);
}

static struct inquiry *open_unfinished_call(enum cg_failure_kind kind,
                                            const struct cg_function *function,
                                            const cg_word *words)
{
    struct inquiry *inquiry = open_inquiry(kind, function);
    if (inquiry) {
        struct cg_buffer buffer =
            cg_buffer_on((char *)inquiry->snapshot, sizeof inquiry->snapshot, false);
        inquiry->facts.failure.call = cg_capture(&buffer, function, words, CG_CAPTURE_FAILURE);
    }
    return inquiry;
}

/* Not for each thread: cuDNN reads the error in one, and aborts in all that want the same part. */
static struct {
    struct cg_lock lock;
    const struct cg_function *function;
    double time;
    char message[CG_PATH];
} in_call;

void cg_on_load_error_in_call(const struct cg_function *function, const char *message)
{
    if (!cg_lock(&in_call.lock))
        return;
    in_call.function = function;
    in_call.time = cg_now();
    CG_COPY(in_call.message, message);
    cg_unlock(&in_call.lock);
}

static bool load_just_failed(const struct cg_function *function)
{
    return in_call.function && cg_equal(in_call.function->part, function->part) &&
           cg_now() - in_call.time < 1;
}

void cg_on_aborted_call(const struct cg_frame *frame, bool only_if_explained)
{
    bool load_failed = load_just_failed(frame->function);
    /* Gathering facts allocates, which would hang if it is malloc that aborts. */
    if (!load_failed && !cg_lacks_part(frame->function))
        return;
    struct inquiry *inquiry = open_unfinished_call(CG_CALL_ABORTED, frame->function, frame->words);
    if (!inquiry)
        return;
    if (load_failed && cg_lock(&in_call.lock)) {
        cg_parse_load_error(&inquiry->facts.failure.load, in_call.message, true);
        cg_unlock(&in_call.lock);
    }
    struct occasion occasion = {.key = key_of(frame->function, frame->caller, 0),
                                .caller = frame->caller,
                                .provider = cg_route_provider(cg_family_of(frame->function)),
                                .time = cg_now(),
                                .ending = true,
                                .only_if_explained = only_if_explained};
    conclude(inquiry, &occasion);
}

void cg_on_failed_lookup(const struct cg_function *function, const void *provider,
                         const void *caller)
{
    struct occasion occasion = {.key = key_of(function, caller, 0),
                                .caller = caller,
                                .provider = provider,
                                .time = cg_now(),
                                .only_if_explained = true};
    struct inquiry *inquiry =
        is_known(occasion.key, NULL, 0) ? NULL : open_inquiry(CG_LOOKUP_FAILED, function);
    if (!inquiry)
        return;
    conclude(inquiry, &occasion);
}

void cg_on_load_error(const char *message, const void *caller, double time)
{
    struct occasion occasion = {.key = mix(key_of(NULL, caller, 0), message, strlen(message)),
                                .caller = caller,
                                .time = time,
                                .ending = !caller};
    struct inquiry *inquiry =
        is_known(occasion.key, NULL, 0) ? NULL : open_inquiry(CG_LOAD_FAILED, NULL);
    if (!inquiry)
        return;
    cg_parse_load_error(&inquiry->facts.failure.load, message, false);
    /* The runtime leaves its own failure to load the driver unread, for the program to find. */
    bool leftover = driver_has_failed && cg_concerns_driver(&inquiry->facts.failure);
    if (inquiry->facts.failure.load.kind != CG_LOAD_UNRELATED && !leftover)
        conclude(inquiry, &occasion);
    else
        cg_free_pages(inquiry, sizeof *inquiry);
}

void cg_on_refused_build(int built_for)
{
    struct inquiry *inquiry = open_inquiry(CG_BUILD_REFUSED, NULL);
    if (!inquiry)
        return;
    struct occasion occasion = {.key = key_of(NULL, NULL, built_for),
                                .time = cg_now(),
                                .ending = true,
                                .only_if_explained = true};
    inquiry->facts.failure.built_for = built_for;
    conclude(inquiry, &occasion);
}

void cg_end_unbound_call(const struct cg_function *function, const cg_word *words,
                         const void *caller)
{
    const struct cg_family *family = cg_family_of(function);
    struct cg_object object;
    char storage[2 * CG_PATH];
    struct cg_buffer message = CG_FIXED(storage);
    const char *program = program_invocation_name;
    cg_addf(&message, "%s: symbol lookup error: %s: undefined symbol: %s, version %s\n", program,
            cg_object_at(caller, &object) && *object.path ? object.path : program, function->name,
            family->node);
    cg_write_to_stderr(&message);

    struct inquiry *inquiry = open_unfinished_call(CG_CALL_UNBOUND, function, words);
    if (inquiry)
        conclude(inquiry, &(struct occasion){.key = key_of(function, caller, 0),
                                             .caller = caller,
                                             .provider = cg_route_provider(family),
                                             .time = cg_now()});
    _exit(127);
}

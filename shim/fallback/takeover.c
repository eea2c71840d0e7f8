#include "fallback/takeover.h"

#include "fallback/compute.h"
#include "fallback/marks.h"
#include "fallback/steps.h"

enum { TYPE_HANDLE = 0, TYPE_DESCRIPTOR = 15 }; /* cudnnBackendAttributeType_t */

static CG_THREAD_LOCAL struct cg_verdict verdict;

static const struct cg_step *find_step(const struct cg_function *function)
{
    static const struct cg_step none = {.operation = CG_ANY_OPERATION};
    static const struct cg_step *const lists[] = {
        cg_handle_steps,    cg_limit_steps,      cg_convolution_steps, cg_algorithm_steps,
        cg_plan_steps,      cg_batch_norm_steps, cg_elementwise_steps, cg_dropout_steps,
        cg_rnn_setup_steps, cg_rnn_weight_steps, cg_rnn_steps,
    };
    for (size_t i = 0; i < CG_COUNT(lists); i++)
        for (const struct cg_step *it = lists[i]; it->functions; it++)
            if (cg_name_fits(it->functions, function->name))
                return it;
    return &none;
}

static const struct cg_step *step_of(const struct cg_function *function)
{
    static _Atomic(const struct cg_step *) known[CG_FUNCTIONS];
    _Atomic(const struct cg_step *) *slot = &known[cg_function_index(function)];
    if (!*slot)
        *slot = find_step(function);
    return *slot;
}

static bool is_list_of_objects(const struct cg_job *job, const struct cg_param *param)
{
    if (param->role != CG_ROLE_INPUT || param->type.kind != CG_VOID)
        return param->role == CG_ROLE_INPUT && param->type.kind == CG_DESCRIPTOR;
    cg_word type = cg_word_of(job, "attributeType");
    return type == TYPE_HANDLE || type == TYPE_DESCRIPTOR;
}

/* Whether cuDNN would rely on what the argument holds. */
static bool is_object_read(const struct cg_job *job, const struct cg_param *param)
{
    if (param->role != CG_ROLE_VALUE ||
        (param->effect != CG_EFFECT_NONE && param->effect != CG_EFFECT_AMENDS))
        return false;
    /* A network only points to its dropout, and can still tell the layout of its weights. */
    if (cg_equal(param->name, "dropoutDesc") && cg_is_named(job, "cudnnSetRNNDescriptor*"))
        return false;
    return param->type.kind == CG_DESCRIPTOR || cg_equal(param->name, "handle");
}

static void bar_hollow_arguments(struct cg_job *job)
{
    for (int i = 0; i < job->function->param_count; i++) {
        const struct cg_param *param = &cg_params_of(job->function)[i];
        if (is_object_read(job, param)) {
            cg_bar_if_hollow(job, job->words[i]);
        } else if (is_list_of_objects(job, param)) {
            struct cg_arg list = cg_arg_at(cg_snapshot(job), i);
            for (size_t j = 0; j < list.count; j++)
                cg_bar_if_hollow(job, cg_element(&list, j));
        }
    }
}

/* A descriptor that cuDNN has just filled is whole again. */
static void drop_stale_marks(const struct cg_job *job)
{
    for (int i = 0; i < job->function->param_count; i++) {
        enum cg_effect effect = cg_params_of(job->function)[i].effect;
        if ((effect == CG_EFFECT_SETS || effect == CG_EFFECT_FILLS) && cg_is_hollow(job->words[i]))
            cg_drop_mark(job->words[i]);
    }
}

static int serve(struct cg_job *job, const struct cg_step *step)
{
    if (!cg_wants_fallback(job->host->settings, step->operation))
        return cg_decline(job, CG_NOT_LISTED);
    if (step->serve)
        return step->serve(job);
    if (step->computation)
        return cg_compute(job, step->computation);
    bool matters = job->barred || cg_starts_work(job->function);
    return cg_decline(job, matters ? "it has nothing to put in this function's place" : NULL);
}

int cg_take_over(const struct cg_host *host, const struct cg_function *function,
                 const cg_word *words)
{
    cg_word storage[128];
    struct cg_job job = {
        .host = host, .function = function, .words = words, .room = CG_GROWING(storage)};
    const struct cg_step *step = step_of(function);
    if (function->effect == CG_EFFECT_DESTROYS)
        cg_drop_mark(words[function->subject]);
    if (cg_any_is_hollow())
        bar_hollow_arguments(&job);

    int status = serve(&job, step);
    if (job.asked && !job.refusal.status && !job.barred && cg_any_is_hollow())
        drop_stale_marks(&job);
    verdict = (struct cg_verdict){status ? job.declined : NULL,
                                  job.barred ? job.refusal : (struct cg_refusal){0}, job.barred};
    cg_buffer_free(&job.room);
    return status;
}

struct cg_verdict cg_last_verdict(void)
{
    return verdict;
}

const char *cg_would_take_over(const struct cg_call *call, int status, enum cg_operation *operation)
{
    const struct cg_function *function = cg_function_of(call);
    const struct cg_step *step = step_of(function);
    struct cg_job job = {.function = function,
                         .words = call->words,
                         .call = call,
                         .refusal = {function, status},
                         .asked = true};
    *operation = step->operation;
    if (step->computation)
        return cg_judge_computation(&job, step->computation);
    return step->could_serve ? step->could_serve(&job) : "";
}

void cg_takeover_after_fork(void)
{
    cg_marks_after_fork();
    cg_compute_after_fork();
}

/* The legacy convolution's search for an algorithm and its workspace. Programs search by trial, so
 * we answer only where cuDNN has no algorithm at all. */
#include "fallback/convolution.h"
#include "fallback/handles.h"
#include "fallback/steps.h"

/* Deterministic in each pass, and the only one that a fused convolution may have. */
#define OUR_ALGORITHM 1
#define OTHER_ALGORITHM "cuDNN can do this convolution with another algorithm"

/* cudnnConvolutionFwdAlgoPerf_t and its two siblings. */
struct performance {
    int algorithm, status;
    float milliseconds;
    size_t memory;
    int deterministic, math_type, reserved[3];
};

static const struct pass {
    const char *functions, *size_query;
    int algorithms;
} passes[] = {
    {"*BackwardData*", "cudnnGetConvolutionBackwardDataWorkspaceSize", 6},
    {"*BackwardFilter*", "cudnnGetConvolutionBackwardFilterWorkspaceSize", 7},
    {"*", "cudnnGetConvolutionForwardWorkspaceSize", 8},
};

static const struct pass *pass_of(const struct cg_job *job)
{
    const struct pass *it = passes;
    while (!cg_is_named(job, it->functions))
        it++;
    return it;
}

/* The query takes the handle and the four descriptors in the order that every call has them. */
static bool covers(struct cg_job *job, cg_word algorithm, size_t *workspace)
{
    cg_word words[7] = {job->words[0], [5] = algorithm, (uintptr_t)workspace};
    for (int i = 0, count = 0; i < job->function->param_count && count < 4; i++) {
        const struct cg_param *param = &cg_params_of(job->function)[i];
        if (param->type.kind == CG_DESCRIPTOR &&
            !cg_name_fits("zDesc biasDesc activationDesc", param->name))
            words[++count] = job->words[i];
    }
    return cg_query(job, pass_of(job)->size_query, words) == 0;
}

static bool any_covers(struct cg_job *job)
{
    size_t workspace;
    for (int i = 0; i < pass_of(job)->algorithms; i++)
        if (covers(job, (cg_word)i, &workspace))
            return true;
    return false;
}

static bool is_turned_down(const struct cg_job *job)
{
    return cg_blames_program(job) ||
           (job->asked &&
            cg_classify(job->function, job->refusal.status) == CG_STATUS_NOT_SUPPORTED);
}

static const char *check_algorithm(const struct cg_job *job)
{
    return cg_word_of(job, "algo") < (cg_word)pass_of(job)->algorithms
               ? NULL
               : "there is no algorithm of that number";
}

const char *cg_excuse_algorithm(struct cg_job *job)
{
    size_t needed = 0;
    CG_TRY(check_algorithm(job));
    if (!is_turned_down(job) || cg_has_made_up_size(CG_CONV))
        return NULL;
    if (!covers(job, cg_word_of(job, "algo"), &needed))
        return any_covers(job) ? OTHER_ALGORITHM : NULL;
    size_t given = cg_word_of(job, "workSpace") ? cg_word_of(job, "workSpaceSizeInBytes") : 0;
    return given < needed ? "the workspace is smaller than cuDNN asks for" : NULL;
}

static const char *could_answer(struct cg_job *job)
{
    struct cg_op_conv conv;
    return cg_read_legacy_convolution(job, &conv);
}

static const char *may_answer(struct cg_job *job)
{
    CG_TRY(could_answer(job));
    return job->asked ? cg_check_context() : NULL;
}

/* Under `force` a search must not run cuDNN's kernels. */
static bool ask_unless_forced(struct cg_job *job)
{
    return !(cg_is_forced(job) && !could_answer(job)) && cg_ask_cudnn(job) == 0;
}

static int make_up(struct cg_job *job)
{
    cg_note_made_up_size(CG_CONV);
    return cg_stand_in(job);
}

static int measure_workspace(struct cg_job *job)
{
    size_t *size = CG_POINTER_OF(job, "sizeInBytes");
    if (!size || ask_unless_forced(job))
        return cg_ask_cudnn(job);
    const char *problem = check_algorithm(job);
    problem = problem ? problem : may_answer(job);
    if (!problem && is_turned_down(job) && any_covers(job))
        problem = OTHER_ALGORITHM;
    if (problem)
        return cg_decline(job, problem);
    *size = 0;
    return make_up(job);
}

static int choose(struct cg_job *job)
{
    int *algorithm = CG_POINTER_OF(job, "algo");
    if (!algorithm || ask_unless_forced(job))
        return cg_ask_cudnn(job);
    const char *problem = may_answer(job);
    if (problem)
        return cg_decline(job, problem);
    *algorithm = OUR_ALGORITHM;
    return make_up(job);
}

static int rank(struct cg_job *job)
{
    int *count = CG_POINTER_OF(job, "returnedAlgoCount");
    struct performance *results = CG_POINTER_OF(job, "perfResults");
    if (!count || !results || (int)cg_word_of(job, "requestedAlgoCount") < 1)
        return cg_ask_cudnn(job);
    bool answered = ask_unless_forced(job);
    for (int i = 0; answered && i < *count; i++)
        if (results[i].status == 0)
            return 0;
    const char *problem = may_answer(job);
    if (problem)
        return cg_decline(job, problem);
    if (answered)
        job->host->drop_error_text();
    *count = 1;
    *results = (struct performance){OUR_ALGORITHM, .milliseconds = 1, .deterministic = 1};
    return make_up(job);
}

static int count_algorithms(struct cg_job *job)
{
    int *count = CG_POINTER_OF(job, "count");
    if (!cg_ask_cudnn(job) || !count || cg_blames_program(job))
        return job->refusal.status;
    *count = pass_of(job)->algorithms;
    return cg_stand_in(job);
}

const struct cg_step cg_algorithm_steps[] = {
    {"cudnnGetConvolution*WorkspaceSize", CG_CONV, measure_workspace, .could_serve = could_answer},
    {"cudnnGetConvolution*Algorithm", CG_CONV, choose, .could_serve = could_answer},
    {"cudnnGetConvolution*Algorithm_v7 cudnnFindConvolution*", CG_CONV, rank,
     .could_serve = could_answer},
    {"cudnnGetConvolution*AlgorithmMaxCount", CG_CONV, .serve = count_algorithms},
    {0},
};

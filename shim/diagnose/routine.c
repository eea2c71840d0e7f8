#include "diagnose/routine.h"

#include "record/shapes.h"
#include "support/version.h"

#include <fnmatch.h>
#include <signal.h>
#include <strings.h>

/* With no exception to read, only nearness in time ties an ending to a held failure. */
#define RECENT_SECONDS 2.0

/* Mostly from PyTorch's c10/cuda and aten/src/ATen/native/cudnn, Paddle's conv_cudnn_v7.h, and
 * NVIDIA's cudnn-frontend. */
static const struct {
    const char *function, *status;
} routine_calls[] = {
    /* Is there a GPU? */
    {"cudaGetDevice*", "*"},
    {"cudaDeviceGet*", "*"},
    {"cuda*GetVersion", "*"},
    {"cudaGetDriverEntryPoint*", "*"},
    {"cudaGetExportTable", "*"},
    {"cudaPointerGetAttributes", "*"},
    {"cudaFuncGetAttributes", "*"},
    {"cudaProfiler*", "*"},
    {"__cudaGetKernel", "*"},
    /* These repeat a failure that was seen already, or one that we cannot see. */
    {"cudaGetLastError", "*"},
    {"cudaPeekAtLastError", "*"},
    /* Retried, or ignored. */
    {"cuda*", "cudaErrorMemoryAllocation"},
    {"*", "cudaErrorCudartUnloading"},
    {"*", "cudaErrorPeerAccess*"},
    {"*", "cudaErrorTooManyPeers"},
    {"cudaHostRegister", "*"},
    {"cudaHostUnregister", "*"},
    {"cudaHostGet*", "*"},
    {"cudaGraphExecUpdate", "*"},
    {"cudaGraph*NodeGetParams", "*"},
    {"cudaStreamIsCapturing*", "*"},
    /* The search for an algorithm or a plan, in which the next candidate follows. */
    {"cudnnBackend*", "*"},
    {"cudnnFind*", "*"},
    {"cudnnGet*Algorithm*", "*"},
    {"cudnnGet*WorkspaceSize*", "*"},
    {"cudnnConvolution*", "*"},
    {"cudnnMakeFusedOpsPlan", "*"},
    {"cudnn*PersistentRNNPlan", "*"},
    {"cudnnBuildRNNDynamic", "*"},
};

/* No search builds a malformed tensor or convolution on purpose. */
static bool finalizes_plain_descriptor(const struct cg_call *call)
{
    struct cg_descriptor descriptor = cg_descriptor_named(call, "descriptor");
    const char *type = cg_graph_type_of(&descriptor);
    return type && cg_equal(cg_function_of(call)->name, "cudnnBackendFinalize") &&
           (cg_equal(type, "CUDNN_BACKEND_TENSOR_DESCRIPTOR") ||
            cg_equal(type, "CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR"));
}

const struct cg_function *cg_superseding_function(const struct cg_failure *failure)
{
    const struct cg_function *function = failure->call ? failure->function : NULL;
    /* A search for a plan has worked only once a plan runs. */
    return function && cg_starts(function->name, "cudnnBackend")
               ? cg_function_named(cg_family_of(function), "cudnnBackendExecute")
               : function;
}

bool cg_is_routine(const struct cg_failure *failure)
{
    if (failure->kind != CG_CALL_FAILED)
        return failure->kind == CG_LOAD_FAILED || failure->kind == CG_LOOKUP_FAILED;
    enum cg_status_class class = cg_status_of(failure);
    if (class == CG_STATUS_PART_MISMATCH || (class == CG_STATUS_BAD_PARAM && failure->call &&
                                             finalizes_plain_descriptor(failure->call)))
        return false;
    const struct cg_function *function = failure->function;
    const char *status = cg_status_name(function, failure->status);
    for (size_t i = 0; i < CG_COUNT(routine_calls); i++)
        if (fnmatch(routine_calls[i].function, function->name, 0) == 0 &&
            fnmatch(routine_calls[i].status, status, 0) == 0)
            return true;
    return false;
}

static bool reports_cuda_failure(const struct cg_ending *ending)
{
    /* These are bugs of the program, whatever their text holds. */
    static const char *const own_faults[] = {
        "AttributeError", "NameError",         "KeyError",
        "TypeError",      "FileNotFoundError", "ModuleNotFoundError",
    };
    /* Not the word alone: PyTorch lists CUDA among its backends in many unrelated errors. */
    static const char *const phrases[] = {
        "NVIDIA driver",
        "CUDA driver",
        "CUDA error",
        "CUDA runtime error",
        "CUDA failure",
        "CUDA initialization",
        "CUDA is not available",
        "CUDA not available",
        "CUDA unavailable",
        "cuda.is_available",
        "no CUDA",
        "no GPU",
        "requires CUDA",
        "requires a GPU",
        "CUDA out of memory",
        "cudaError",
        "CUDA_ERROR_",
        "cuDNN error",
        "CUDNN_STATUS_",
        "load cuDNN",
        "DNN library",
        "unable to find an engine",
        "valid cuDNN algorithm",
    };
    for (size_t i = 0; i < CG_COUNT(own_faults); i++)
        if (cg_equal(ending->exception_type, own_faults[i]))
            return false;
    for (size_t i = 0; i < CG_COUNT(phrases); i++)
        if (strcasestr(ending->exception_text, phrases[i]))
            return true;
    return false;
}

/* A program that makes the call itself answers a failure by exiting. A framework would have raised
 * an exception, had the failure stopped it. */
static enum cg_fit fit_by_time(const struct cg_held *held, const struct cg_ending *ending)
{
    return ending->python && !held->by_script ? CG_FIT_POSSIBLE : CG_FIT_CAUSE;
}

static enum cg_fit fits_exception(const struct cg_held *held, const struct cg_ending *ending,
                                  bool recent)
{
    if (strstr(ending->exception_text, held->subject))
        return CG_FIT_CAUSE;
    /* A machine with no usable GPU stays so, but a failed look-up or plan is soon irrelevant. */
    if (reports_cuda_failure(ending) && (held->of_driver || recent))
        return CG_FIT_CAUSE;
    bool bare_assertion =
        cg_equal(ending->exception_type, "AssertionError") && !*ending->exception_text;
    return bare_assertion && recent ? fit_by_time(held, ending) : CG_FIT_NONE;
}

enum cg_fit cg_fits_ending(const struct cg_held *held, const struct cg_ending *ending)
{
    bool recent = ending->time - held->time < RECENT_SECONDS;
    if (ending->null_call && held->kind == CG_LOOKUP_FAILED)
        return recent ? CG_FIT_CAUSE : CG_FIT_POSSIBLE;
    if (*ending->exception_type)
        return fits_exception(held, ending, recent);
    if (!recent || ending->from_outside || ending->signal == SIGSEGV)
        return CG_FIT_NONE;
    return fit_by_time(held, ending);
}

void cg_tie_to_ending(struct cg_finding *finding, enum cg_fit fit, const struct cg_ending *ending)
{
    char how[CG_NAME + 32];
    if (*ending->exception_type)
        CG_FORMAT(how, "with an uncaught %s", ending->exception_type);
    else if (ending->null_call)
        CG_COPY(how, "by calling a NULL function");
    else if (ending->signal)
        CG_COPY(how, "by an abort");
    else
        CG_FORMAT(how, "with exit status %d", ending->exit_status);
    if (fit == CG_FIT_POSSIBLE)
        finding->severity = CG_NOTE;
    cg_say(&finding->evidence, "the process then ended %s%s", how,
           fit == CG_FIT_POSSIBLE ? ", which may have another cause" : "");
}

int cg_version_demanded(const struct cg_ending *ending)
{
    /* torch/backends/cudnn/__init__.py */
    static const char opening[] = "cuDNN version incompatibility";
    const char *found = strstr(ending->exception_text, opening);
    found = found ? strchr(found, '(') : NULL;
    return found ? cg_parse_version(found + 1, NULL) : 0;
}

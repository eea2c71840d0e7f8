#include "diagnose/routine.h"

#include "record/shapes.h"
#include "support/version.h"

#include <ctype.h>
#include <fnmatch.h>
#include <signal.h>
#include <strings.h>

/* With no exception to read, only nearness in time ties an ending to a held failure. */
#define RECENT_SECONDS 2.0

/* Sources: PyTorch's c10/cuda and aten/src/ATen/native/cudnn, Paddle's conv_cudnn_v7.h, and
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
    /* These repeat a failure that was seen already, or report one of a library that we cannot see.
     */
    {"cudaGetLastError", "*"},
    {"cudaPeekAtLastError", "*"},
    /* Retried, or ignored. */
    {"cuda*", "cudaErrorMemoryAllocation"},
    {"*", "cudaErrorCudartUnloading"},
    {"*", "cudaErrorPeerAccess*"},
    {"*", "cudaErrorTooManyPeers"},
    {"*", "cudaErrorHostMemory*Registered"},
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

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_/-'", c));
}

/* As a word of its own: not in a path, an identifier or a device name such as "cuda:0". */
static bool has_word(const char *text, const char *word)
{
    for (const char *it = text; (it = strcasestr(it, word)); it++) {
        const char *end = it + strlen(word);
        bool joined_before = it > text && (is_word_part(it[-1]) || it[-1] == '.');
        bool joined_after =
            is_word_part(*end) || (*end && strchr(".:", *end) && isalnum((unsigned char)end[1]));
        if (!joined_before && !joined_after)
            return true;
    }
    return false;
}

static bool speaks_of_cuda(const struct cg_ending *ending)
{
    /* These are bugs of the program, whatever their text holds. */
    static const char *const own_faults[] = {
        "AttributeError", "NameError",         "UnboundLocalError",
        "KeyError",       "IndexError",        "TypeError",
        "SyntaxError",    "FileNotFoundError", "ModuleNotFoundError",
    };
    static const char *const words[] = {"cuda", "cudnn", "dnn", "nvidia", "gpu", "gpus"};
    static const char *const fragments[] = {"CUDNN_STATUS_", "cudaError",
                                            "unable to find an engine"};
    for (size_t i = 0; i < CG_COUNT(own_faults); i++)
        if (cg_equal(ending->exception_type, own_faults[i]))
            return false;
    for (size_t i = 0; i < CG_COUNT(words); i++)
        if (has_word(ending->exception_text, words[i]))
            return true;
    for (size_t i = 0; i < CG_COUNT(fragments); i++)
        if (strstr(ending->exception_text, fragments[i]))
            return true;
    return false;
}

static enum cg_fit fits_exception(const struct cg_held *held, const struct cg_ending *ending,
                                  bool recent)
{
    if (strstr(ending->exception_text, held->subject))
        return CG_FIT_CAUSE;
    /* A machine with no usable GPU stays so, but a failed look-up or plan is soon irrelevant. */
    if (speaks_of_cuda(ending) && (held->of_driver || recent))
        return CG_FIT_CAUSE;
    bool bare_assertion =
        cg_equal(ending->exception_type, "AssertionError") && !*ending->exception_text;
    return bare_assertion && recent ? CG_FIT_POSSIBLE : CG_FIT_NONE;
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
    /* Python would have raised, had the failure stopped it; a native program just exits. */
    return ending->python ? CG_FIT_POSSIBLE : CG_FIT_CAUSE;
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

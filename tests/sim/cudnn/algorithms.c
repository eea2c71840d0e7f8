/* Which algorithm covers which convolution, from the tables of the cuDNN 7 Developer Guide. The
 * workspace sizes and the ranking are our own. */
#include "cuda/memory.h"
#include "cudnn/convolution.h"
#include "cudnn/release.h"

enum method { MISSING, DIRECT, PRECOMPUTED, GEMM, FFT, FFT_TILING, WINOGRAD, WINOGRAD_NONFUSED };
enum { NO_WORKSPACE, PREFER_FASTEST };

#define MOST_ALGORITHMS 8

/* Indexed by the values of each pass's enum. */
static const struct {
    int count;
    enum method methods[MOST_ALGORITHMS];
    int ranking[MOST_ALGORITHMS];
    unsigned uses_atomics;
} passes[] = {
    [FORWARD] = {8,
                 {DIRECT, PRECOMPUTED, GEMM, MISSING, FFT, FFT_TILING, WINOGRAD, WINOGRAD_NONFUSED},
                 {1, 0, 2, 6, 7, 4, 5, 3},
                 0},
    [BACKWARD_DATA] = {6,
                       {DIRECT, PRECOMPUTED, FFT, FFT_TILING, WINOGRAD, WINOGRAD_NONFUSED},
                       {1, 0, 4, 5, 2, 3},
                       1},
    [BACKWARD_FILTER] = {7,
                         {DIRECT, PRECOMPUTED, FFT, GEMM, MISSING, WINOGRAD_NONFUSED, FFT_TILING},
                         {1, 0, 3, 5, 2, 6, 4},
                         1 | 1 << 3},
};

/* cudnnConvolutionFwdAlgoPerf_t and its two siblings. */
struct performance {
    int algorithm, status;
    float milliseconds;
    size_t memory;
    int deterministic, math_type, reserved[3];
};

static bool covers_axis(const struct convolution *it, enum method method, int axis)
{
    int filter = it->w.dims[axis + 2], pad = it->pads[axis], stride = it->strides[axis];
    bool dense = it->dilations[axis] == 1, thin = it->w.dims[2] == 1 || it->w.dims[3] == 1;
    switch (method) {
    case DIRECT:
        return true;
    case PRECOMPUTED:
        return dense || call_major() > 7;
    case GEMM:
        return dense;
    case FFT:
        return dense && stride == 1 && it->x.dims[axis + 2] + 2L * pad <= 256 && filter > pad;
    case FFT_TILING:
        return dense && stride <= (thin ? 1 : 2) && filter <= (thin ? 256 : 32) && filter > pad;
    default:
        return dense && stride == 1 && filter == it->w.dims[2] &&
               (filter == 3 || (filter == 5 && method == WINOGRAD_NONFUSED));
    }
}

static bool covers(const struct convolution *it, enum method method)
{
    bool simple = method == DIRECT || method == PRECOMPUTED;
    if (method == MISSING || (it->spatial != 2 && !simple) ||
        (it->x.type == DOUBLE && method >= WINOGRAD))
        return false;
    if ((it->compute_type == HALF || it->compute_type == INT32) && method != PRECOMPUTED)
        return false;
    if (it->pass == BACKWARD_FILTER && method == DIRECT && it->w.type == HALF &&
        tensor_elements(&it->w) % 2)
        return false;
    for (int axis = 0; axis < it->spatial; axis++)
        if (!covers_axis(it, method, axis))
            return false;
    return true;
}

static size_t workspace_of(const struct convolution *it, enum method method)
{
    size_t weights = tensor_elements(&it->w), outputs = tensor_elements(&it->y);
    size_t elements = method == PRECOMPUTED ? weights : weights + outputs + tensor_elements(&it->x);
    return method == DIRECT ? 0 : elements * type_size(it->x.type);
}

int algorithm_workspace(const struct convolution *it, int algorithm, size_t *size)
{
    REFUSE_IF(!size || algorithm < 0 || algorithm >= passes[it->pass].count, BAD_PARAM);
    enum method method = passes[it->pass].methods[algorithm];
    REFUSE_IF(!covers(it, method), NOT_SUPPORTED);
    *size = workspace_of(it, method);
    return 0;
}

/* Best first. Those that cannot run come last, with the reason as their status. */
static int rank(const struct convolution *it, size_t room, int failure, int wanted, int *count,
                struct performance *results)
{
    enum { ALLOC_FAILED = 4004 };
    REFUSE_IF(wanted < 1 || !count || !results, BAD_PARAM);
    *count = 0;
    for (int failing = 0; failing < 2; failing++) {
        for (int i = 0; i < passes[it->pass].count && *count < wanted; i++) {
            int algorithm = passes[it->pass].ranking[i];
            enum method method = passes[it->pass].methods[algorithm];
            size_t memory = covers(it, method) ? workspace_of(it, method) : 0;
            int status = !covers(it, method) ? NOT_SUPPORTED
                         : memory > room     ? ALLOC_FAILED
                                             : failure;
            if ((status != 0) == failing)
                results[(*count)++] = (struct performance){
                    algorithm, status_in_major(status, call_major()),
                    status ? -1 : 0.1F * (float)(i + 1), memory,
                    .deterministic = !(passes[it->pass].uses_atomics >> algorithm & 1)};
        }
    }
    return 0;
}

/* A Find call runs each algorithm, and reports a failure in its results. */
static int search(const struct handle *handle, enum pass pass, const void *x, const void *w,
                  const void *descriptor, const void *y, size_t room, int wanted, int *count,
                  struct performance *results)
{
    struct convolution it;
    TRY(convolution_read(handle, pass, x, w, descriptor, y, &it));
    if (!strstr(call_function()->name, "Find"))
        return rank(&it, SIZE_MAX, 0, wanted, count, results);
    TRY(handle_wait(handle));
    return rank(&it, room == SIZE_MAX ? memory_free_bytes(handle->context) : room,
                compute(handle, NULL, 0), wanted, count, results);
}

static int choose(const struct handle *handle, enum pass pass, const void *x, const void *w,
                  const void *descriptor, const void *y, int preference, size_t limit,
                  int *algorithm)
{
    struct convolution it;
    struct performance best = {0};
    int count;
    TRY(convolution_read(handle, pass, x, w, descriptor, y, &it));
    REFUSE_IF(!algorithm, BAD_PARAM);
    TRY(rank(&it,
             preference == NO_WORKSPACE     ? 0
             : preference == PREFER_FASTEST ? SIZE_MAX
                                            : limit,
             0, 1, &count, &best));
    REFUSE_IF(best.status, NOT_SUPPORTED);
    *algorithm = best.algorithm;
    return 0;
}

static int measure(const struct handle *handle, enum pass pass, const void *x, const void *w,
                   const void *descriptor, const void *y, int algorithm, size_t *size)
{
    struct convolution it;
    TRY(convolution_read(handle, pass, x, w, descriptor, y, &it));
    return algorithm_workspace(&it, algorithm, size);
}

static int count_algorithms(const struct handle *handle, enum pass pass, int *count)
{
    TRY(handle_check(handle));
    REFUSE_IF(!count, BAD_PARAM);
    *count = passes[pass].count;
    return 0;
}

int sim_cudnnGetConvolutionForwardAlgorithmMaxCount(const struct handle *handle, int *count)
{
    return count_algorithms(handle, FORWARD, count);
}

int sim_cudnnGetConvolutionForwardWorkspaceSize(const struct handle *handle, const void *x,
                                                const void *w, const void *descriptor,
                                                const void *y, int algorithm, size_t *size)
{
    return measure(handle, FORWARD, x, w, descriptor, y, algorithm, size);
}

int sim_cudnnGetConvolutionForwardAlgorithm(const struct handle *handle, const void *x,
                                            const void *w, const void *descriptor, const void *y,
                                            int preference, size_t limit, int *algorithm)
{
    return choose(handle, FORWARD, x, w, descriptor, y, preference, limit, algorithm);
}

int sim_cudnnGetConvolutionForwardAlgorithm_v7(const struct handle *handle, const void *x,
                                               const void *w, const void *descriptor, const void *y,
                                               int wanted, int *count, struct performance *results)
{
    return search(handle, FORWARD, x, w, descriptor, y, SIZE_MAX, wanted, count, results);
}

int sim_cudnnFindConvolutionForwardAlgorithmEx(const struct handle *handle, const void *x,
                                               const void *x_data, const void *w,
                                               const void *w_data, const void *descriptor,
                                               const void *y, void *y_data, int wanted, int *count,
                                               struct performance *results, void *workspace,
                                               size_t room)
{
    TRY(none_null(POINTERS(x_data, w_data, y_data)));
    return search(handle, FORWARD, x, w, descriptor, y, workspace ? room : 0, wanted, count,
                  results);
}

int sim_cudnnGetConvolutionBackwardDataAlgorithmMaxCount(const struct handle *handle, int *count)
{
    return count_algorithms(handle, BACKWARD_DATA, count);
}

int sim_cudnnGetConvolutionBackwardDataWorkspaceSize(const struct handle *handle, const void *w,
                                                     const void *y, const void *descriptor,
                                                     const void *x, int algorithm, size_t *size)
{
    return measure(handle, BACKWARD_DATA, x, w, descriptor, y, algorithm, size);
}

int sim_cudnnGetConvolutionBackwardDataAlgorithm(const struct handle *handle, const void *w,
                                                 const void *y, const void *descriptor,
                                                 const void *x, int preference, size_t limit,
                                                 int *algorithm)
{
    return choose(handle, BACKWARD_DATA, x, w, descriptor, y, preference, limit, algorithm);
}

int sim_cudnnGetConvolutionBackwardDataAlgorithm_v7(const struct handle *handle, const void *w,
                                                    const void *y, const void *descriptor,
                                                    const void *x, int wanted, int *count,
                                                    struct performance *results)
{
    return search(handle, BACKWARD_DATA, x, w, descriptor, y, SIZE_MAX, wanted, count, results);
}

int sim_cudnnFindConvolutionBackwardDataAlgorithmEx(const struct handle *handle, const void *w,
                                                    const void *w_data, const void *y,
                                                    const void *y_data, const void *descriptor,
                                                    const void *x, void *x_data, int wanted,
                                                    int *count, struct performance *results,
                                                    void *workspace, size_t room)
{
    TRY(none_null(POINTERS(x_data, w_data, y_data)));
    return search(handle, BACKWARD_DATA, x, w, descriptor, y, workspace ? room : 0, wanted, count,
                  results);
}

int sim_cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(const struct handle *handle, int *count)
{
    return count_algorithms(handle, BACKWARD_FILTER, count);
}

int sim_cudnnGetConvolutionBackwardFilterWorkspaceSize(const struct handle *handle, const void *x,
                                                       const void *y, const void *descriptor,
                                                       const void *w, int algorithm, size_t *size)
{
    return measure(handle, BACKWARD_FILTER, x, w, descriptor, y, algorithm, size);
}

int sim_cudnnGetConvolutionBackwardFilterAlgorithm(const struct handle *handle, const void *x,
                                                   const void *y, const void *descriptor,
                                                   const void *w, int preference, size_t limit,
                                                   int *algorithm)
{
    return choose(handle, BACKWARD_FILTER, x, w, descriptor, y, preference, limit, algorithm);
}

int sim_cudnnGetConvolutionBackwardFilterAlgorithm_v7(const struct handle *handle, const void *x,
                                                      const void *y, const void *descriptor,
                                                      const void *w, int wanted, int *count,
                                                      struct performance *results)
{
    return search(handle, BACKWARD_FILTER, x, w, descriptor, y, SIZE_MAX, wanted, count, results);
}

int sim_cudnnFindConvolutionBackwardFilterAlgorithmEx(const struct handle *handle, const void *x,
                                                      const void *x_data, const void *y,
                                                      const void *y_data, const void *descriptor,
                                                      const void *w, void *w_data, int wanted,
                                                      int *count, struct performance *results,
                                                      void *workspace, size_t room)
{
    TRY(none_null(POINTERS(x_data, w_data, y_data)));
    return search(handle, BACKWARD_FILTER, x, w, descriptor, y, workspace ? room : 0, wanted, count,
                  results);
}

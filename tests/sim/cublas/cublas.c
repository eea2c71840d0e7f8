/* Just enough of cuBLAS for a model's linear layers. The real library cannot start here, because
 * its private runtime needs the driver's private tables. No argument is checked. */
#include "core/objects.h"
#include "cuda/memory.h"
#include "cuda/stream.h"

/* Values of cublasStatus_t. */
enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, EXECUTION_FAILED = 13 };

/* Our own figure. */
#define CREATE_BYTES (8 * MIB)

struct blas {
    /* A function that is not wrapped finds an uninitialised handle of the real library's. */
    char blank[64 * KIB];
    void *stream;
    int math_mode, pointer_mode;
};

/* cublasLtMatmulHeuristicResult_t. */
struct heuristic {
    uint64_t algorithm[8];
    size_t workspace;
    int status;
    float waves;
    int reserved[4];
};

static int check(const struct blas *blas)
{
    return object_find(OBJECT_CUBLAS, blas) ? 0 : NOT_INITIALIZED;
}

static int launch(void *handle)
{
    struct stream *stream;
    if (stream_get(handle, &stream) || context_check(stream->context) ||
        stream_submit(stream, &(struct work){.kind = WORK_NOTHING}))
        return EXECUTION_FAILED;
    return 0;
}

int sim_cublasCreate_v2(struct blas **blas)
{
    struct context *context;
    if (!blas)
        return INVALID_VALUE;
    if (driver_start_for(call_major() * 1000) || context_get_checked(&context) ||
        capture_forbids_unsafe_call())
        return NOT_INITIALIZED;
    if (memory_free_bytes(context) < CREATE_BYTES)
        return ALLOC_FAILED;
    *blas = object_new(OBJECT_CUBLAS, NULL, sizeof **blas);
    return 0;
}

int sim_cublasDestroy_v2(struct blas *blas)
{
    return object_delete(OBJECT_CUBLAS, blas) ? 0 : NOT_INITIALIZED;
}

int sim_cublasSetStream_v2(struct blas *blas, void *stream)
{
    TRY(check(blas));
    blas->stream = stream;
    return 0;
}

int sim_cublasGetStream_v2(const struct blas *blas, void **stream)
{
    TRY(check(blas));
    PUT(stream, blas->stream);
    return 0;
}

int sim_cublasSetMathMode(struct blas *blas, int mode)
{
    TRY(check(blas));
    blas->math_mode = mode;
    return 0;
}

int sim_cublasGetMathMode(const struct blas *blas, int *mode)
{
    TRY(check(blas));
    PUT(mode, blas->math_mode);
    return 0;
}

int sim_cublasSetPointerMode_v2(struct blas *blas, int mode)
{
    TRY(check(blas));
    blas->pointer_mode = mode;
    return 0;
}

int sim_cublasGetPointerMode_v2(const struct blas *blas, int *mode)
{
    TRY(check(blas));
    PUT(mode, blas->pointer_mode);
    return 0;
}

int sim_cublasSetWorkspace_v2(const struct blas *blas)
{
    return check(blas);
}

int sim_cublasGemmEx(const struct blas *blas)
{
    TRY(check(blas));
    return launch(blas->stream);
}

int sim_cublasLtMatmulAlgoGetHeuristic(const void *handle UNUSED, const void *operation UNUSED,
                                       const void *a UNUSED, const void *b UNUSED,
                                       const void *c UNUSED, const void *d UNUSED,
                                       const void *preference UNUSED, int wanted,
                                       struct heuristic *results, int *count)
{
    if (wanted < 1 || !results || !count)
        return INVALID_VALUE;
    *results = (struct heuristic){.waves = 1};
    *count = 1;
    return 0;
}

int sim_cublasLtMatmul(const void *handle UNUSED, const void *operation UNUSED,
                       const void *alpha UNUSED, const void *a UNUSED, const void *a_layout UNUSED,
                       const void *b UNUSED, const void *b_layout UNUSED, const void *beta UNUSED,
                       const void *c UNUSED, const void *c_layout UNUSED, void *d UNUSED,
                       const void *d_layout UNUSED, const void *algorithm UNUSED,
                       void *workspace UNUSED, size_t workspace_size UNUSED, void *stream)
{
    return launch(stream);
}

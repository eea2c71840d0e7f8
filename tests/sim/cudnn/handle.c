#include "cudnn/handle.h"

#include "core/objects.h"
#include "cuda/memory.h"
#include "cuda/stream.h"
#include "cudnn/release.h"
#include "sim_reals.h"

/* Our own figures: cuDNN loads its kernels into device memory, and documents no amount. */
#define CREATE_BYTES (16 * MIB)
#define COMPUTE_BYTES (8 * MIB)

/* The statuses are those of cudnnCreate in the API reference. */
int sim_cudnnCreate(struct handle **handle)
{
    struct context *context;
    REFUSE_IF(!handle, BAD_PARAM);
    if (driver_start_for((int)real_cudnnGetCudartVersion()) || context_get_checked(&context))
        return refuse(NOT_INITIALIZED, "the CUDA runtime did not start");
    REFUSE_IF(gpu_is_too_old(), ARCH_MISMATCH);
    if (capture_forbids_unsafe_call() || memory_free_bytes(context) < CREATE_BYTES)
        return refuse(INTERNAL_ERROR, "a CUDA resource could not be allocated");
    *handle = object_new(OBJECT_CUDNN, NULL, sizeof **handle);
    (*handle)->context = context;
    return 0;
}

int sim_cudnnDestroy(struct handle *handle)
{
    return !handle || object_delete(OBJECT_CUDNN, handle) ? 0 : BAD_PARAM;
}

int handle_check(const struct handle *handle)
{
    return object_find(OBJECT_CUDNN, handle) ? 0 : refuse(BAD_PARAM, "handle is not valid");
}

int sim_cudnnSetStream(struct handle *handle, void *stream)
{
    TRY(handle_check(handle));
    handle->stream = stream;
    return 0;
}

int sim_cudnnGetStream(const struct handle *handle, void **stream)
{
    TRY(handle_check(handle));
    REFUSE_IF(!stream, BAD_PARAM);
    *stream = handle->stream;
    return 0;
}

int none_null(const void *const *pointers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!pointers[i])
            return refuse(BAD_PARAM, "a required pointer is null");
    return 0;
}

static int launch_failed(void)
{
    return refuse(EXECUTION_FAILED, "a kernel launch failed");
}

int compute_work(const struct handle *handle, struct work *work, const void *const *pointers,
                 size_t count)
{
    struct stream *stream;
    TRY(handle_check(handle));
    if (stream_get(handle->stream, &stream) || context_check(stream->context))
        return launch_failed();
    /* A handle is tied to the device that was current at cudnnCreate (API reference). */
    if (stream->context != handle->context || !release_has_code_for_gpu() ||
        memory_free_bytes(handle->context) < COMPUTE_BYTES)
        return launch_failed();
    for (size_t i = 0; i < count; i++)
        if (pointers[i] && !memory_at(pointers[i]))
            work->fault = ERROR_ILLEGAL_ADDRESS;
    return stream_submit(stream, work) ? launch_failed() : 0;
}

int compute(const struct handle *handle, const void *const *pointers, size_t count)
{
    return compute_work(handle, &(struct work){.kind = WORK_NOTHING}, pointers, count);
}

int compute_all(const struct handle *handle, const void *const *pointers, size_t count)
{
    TRY(none_null(pointers, count));
    return compute(handle, pointers, count);
}

int handle_wait(const struct handle *handle)
{
    struct stream *stream;
    if (stream_get(handle->stream, &stream) || capture_forbids_stream_wait(stream) ||
        stream_wait(stream))
        return refuse(EXECUTION_FAILED, "waiting for the stream failed");
    return 0;
}

/* Copies and fills. Which of them wait is from the CUDA Runtime API, "API synchronization
 * behavior". */
#include "cuda/memory.h"
#include "cuda/module.h"
#include "cuda/stream.h"

enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, ANY_DIRECTION };
enum timing { ASYNC, SYNC };

static bool is_on_device(const void *address)
{
    return memory_at(address) && memory_at(address)->kind == MEMORY_DEVICE;
}

static int submit(const struct work *work, void *handle, bool valid, bool waits)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    if (!stream->capture)
        TRY(context_check(stream->context));
    if (!work->width || !work->height)
        return 0;
    if (work->width > work->to_pitch || (work->kind == WORK_COPY && work->width > work->from_pitch))
        return ERROR_INVALID_PITCH;
    if (!valid || !work_in_bounds(work))
        return ERROR_INVALID_VALUE;
    TRY(stream_submit(stream, work));
    return waits && !stream->capture ? stream_wait(stream) : 0;
}

static int copy_rows(const void *to, size_t to_pitch, const void *from, size_t from_pitch,
                     size_t width, size_t height, int direction, void *handle, enum timing timing)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    if (direction < HOST_TO_HOST || direction > ANY_DIRECTION)
        return ERROR_INVALID_DIRECTION;
    if (timing == SYNC)
        TRY(capture_forbids_stream_wait(stream));
    bool valid =
        (memory_at(to) || (direction != HOST_TO_DEVICE && direction != DEVICE_TO_DEVICE)) &&
        (memory_at(from) || (direction != DEVICE_TO_HOST && direction != DEVICE_TO_DEVICE));
    bool waits = timing == SYNC ? !is_on_device(to) || !is_on_device(from) : !memory_at(to);
    struct work work = {WORK_COPY,
                        .to = to,
                        .from = from,
                        .width = width,
                        .height = height,
                        .to_pitch = to_pitch,
                        .from_pitch = from_pitch};
    return submit(&work, handle, valid, waits);
}

static int copy(const void *to, const void *from, size_t size, int direction, void *handle,
                enum timing timing)
{
    return copy_rows(to, size, from, size, size, 1, direction, handle, timing);
}

int sim_cudaMemcpy(void *to, const void *from, size_t size, int direction)
{
    return copy(to, from, size, direction, NULL, SYNC);
}

int sim_cudaMemcpyAsync(void *to, const void *from, size_t size, int direction, void *stream)
{
    return copy(to, from, size, direction, stream, ASYNC);
}

int sim_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                     size_t height, int direction)
{
    return copy_rows(to, to_pitch, from, from_pitch, width, height, direction, NULL, SYNC);
}

int sim_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                          size_t width, size_t height, int direction, void *stream)
{
    return copy_rows(to, to_pitch, from, from_pitch, width, height, direction, stream, ASYNC);
}

int sim_cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                            void *stream)
{
    struct context *context;
    TRY(device_context(to_device, &context));
    TRY(device_context(from_device, &context));
    return copy(to, from, size, DEVICE_TO_DEVICE, stream, ASYNC);
}

int sim_cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    return sim_cudaMemcpyPeerAsync(to, to_device, from, from_device, size, NULL);
}

static int copy_symbol(const void *symbol, size_t offset, const void *other, size_t size,
                       int direction, enum direction usual, void *stream, enum timing timing)
{
    char *start;
    size_t room;
    TRY(variable_find(symbol, &start, &room));
    if (offset > room || size > room - offset)
        return ERROR_INVALID_VALUE;
    if (direction != (int)usual && direction < DEVICE_TO_DEVICE)
        return ERROR_INVALID_DIRECTION;
    if (usual == HOST_TO_DEVICE)
        return copy(start + offset, other, size, direction, stream, timing);
    return copy(other, start + offset, size, direction, stream, timing);
}

int sim_cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                           int direction)
{
    return copy_symbol(symbol, offset, from, size, direction, HOST_TO_DEVICE, NULL, SYNC);
}

int sim_cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                int direction, void *stream)
{
    return copy_symbol(symbol, offset, from, size, direction, HOST_TO_DEVICE, stream, ASYNC);
}

int sim_cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                             int direction)
{
    return copy_symbol(symbol, offset, to, size, direction, DEVICE_TO_HOST, NULL, SYNC);
}

int sim_cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                  int direction, void *stream)
{
    return copy_symbol(symbol, offset, to, size, direction, DEVICE_TO_HOST, stream, ASYNC);
}

/* The driver's functions have the direction in their names. */
static enum direction named_direction(void)
{
    static const char *const names[] = {"HtoH", "HtoD", "DtoH", "DtoD"};
    enum direction direction = HOST_TO_HOST;
    while (direction < ANY_DIRECTION && !strstr(call_function()->name, names[direction]))
        direction++;
    return direction;
}

int sim_cuMemcpy(void *to, const void *from, size_t size)
{
    return copy(to, from, size, named_direction(), NULL, SYNC);
}

int sim_cuMemcpyAsync(void *to, const void *from, size_t size, void *stream)
{
    return copy(to, from, size, named_direction(), stream, ASYNC);
}

static int fill(void *to, size_t pitch, uint32_t value, size_t value_size, size_t width,
                size_t height, void *stream)
{
    struct work work = {
        WORK_FILL,         .to = to,       .width = width,          .height = height,
        .to_pitch = pitch, .value = value, .value_size = value_size};
    return submit(&work, stream, memory_at(to) && (uintptr_t)to % value_size == 0, false);
}

int sim_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                          void *stream)
{
    return fill(to, pitch, (uint8_t)value, 1, width, height, stream);
}

int sim_cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height)
{
    return fill(to, pitch, (uint8_t)value, 1, width, height, NULL);
}

int sim_cudaMemsetAsync(void *to, int value, size_t size, void *stream)
{
    return fill(to, size, (uint8_t)value, 1, size, 1, stream);
}

int sim_cudaMemset(void *to, int value, size_t size)
{
    return fill(to, size, (uint8_t)value, 1, size, 1, NULL);
}

int sim_cuMemsetD32Async(void *to, unsigned value, size_t count, void *stream)
{
    size_t size = count > SIZE_MAX / 4 ? SIZE_MAX : 4 * count;
    return fill(to, size, value, 4, size, 1, stream);
}

int sim_cuMemsetD32_v2(void *to, unsigned value, size_t count)
{
    return sim_cuMemsetD32Async(to, value, count, NULL);
}

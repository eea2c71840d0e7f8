/* The calls that allocate, free and describe memory. */
#include "cuda/memory.h"
#include "cuda/stream.h"

#define PITCH_UNIT 512

static int allocate_in(struct context *context, void **address, enum memory_kind kind, size_t size,
                       unsigned flags)
{
    /* cudaMalloc gives a null pointer for no bytes, while cuMemAlloc refuses. */
    if (!address || (!size && call_api() == API_DRIVER))
        return ERROR_INVALID_VALUE;
    *address = NULL;
    return size ? memory_allocate(context, kind, size, flags, address) : 0;
}

static int allocate(void **address, enum memory_kind kind, size_t size, unsigned flags)
{
    struct context *context;
    TRY(context_get_checked(&context));
    TRY(capture_forbids_unsafe_call());
    return allocate_in(context, address, kind, size, flags);
}

int sim_cudaMalloc(void **address, size_t size)
{
    return allocate(address, MEMORY_DEVICE, size, 0);
}

int sim_cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
    if (!pitch)
        return ERROR_INVALID_VALUE;
    size_t size;
    *pitch = (width + PITCH_UNIT - 1) / PITCH_UNIT * PITCH_UNIT;
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size))
        size = SIZE_MAX;
    return allocate(address, MEMORY_DEVICE, size, 0);
}

int sim_cudaMallocManaged(void **address, size_t size, unsigned flags)
{
    enum { ATTACH_GLOBAL = 1, ATTACH_HOST = 2 };
    if (flags != ATTACH_GLOBAL && flags != ATTACH_HOST)
        return ERROR_INVALID_VALUE;
    return allocate(address, MEMORY_MANAGED, size, flags);
}

int sim_cudaHostAlloc(void **address, size_t size, unsigned flags)
{
    return flags > 7 ? ERROR_INVALID_VALUE : allocate(address, MEMORY_PINNED, size, flags);
}

int sim_cudaMallocHost(void **address, size_t size)
{
    return allocate(address, MEMORY_PINNED, size, 0);
}

static int release(const void *address, bool host)
{
    const struct block *block = memory_at(address);
    if (!block || block->start != address || block->kind == MEMORY_REGISTERED ||
        (block->kind == MEMORY_PINNED) != host)
        return ERROR_INVALID_VALUE;
    memory_release(block);
    return 0;
}

/* A free waits for the device (cuda_runtime_api.h, cudaFree). */
static int wait_and_release(const void *address, bool host)
{
    struct context *context;
    TRY(context_get_checked(&context));
    if (!address)
        return 0;
    TRY(capture_forbids_unsafe_call());
    TRY(device_wait(context));
    return release(address, host);
}

int sim_cudaFree(const void *address)
{
    return wait_and_release(address, false);
}

int sim_cudaFreeHost(const void *address)
{
    return wait_and_release(address, true);
}

int sim_cudaMallocAsync(void **address, size_t size, void *handle)
{
    struct stream *stream;
    TRY(driver_has(11020));
    TRY(stream_get(handle, &stream));
    TRY(context_check(stream->context));
    TRY(stream_submit(stream, &(struct work){.kind = WORK_NOTHING}));
    return allocate_in(stream->context, address, MEMORY_DEVICE, size, 0);
}

int sim_cudaFreeAsync(const void *address, void *handle)
{
    struct stream *stream;
    TRY(driver_has(11020));
    TRY(stream_get(handle, &stream));
    TRY(stream_submit(stream, &(struct work){.kind = WORK_NOTHING}));
    /* A graph may use the memory at each replay. */
    return address && !stream->capture ? release(address, false) : 0;
}

int sim_cudaHostRegister(void *address, size_t size, unsigned flags)
{
    struct context *context;
    TRY(context_get_checked(&context));
    TRY(capture_forbids_unsafe_call());
    return address && size ? memory_register(context, address, size, flags) : ERROR_INVALID_VALUE;
}

int sim_cudaHostUnregister(const void *address)
{
    struct context *context;
    TRY(context_get(&context));
    const struct block *block = memory_at(address);
    if (!block || block->kind != MEMORY_REGISTERED || block->start != address)
        return ERROR_NOT_REGISTERED;
    memory_release(block);
    return 0;
}

static int find_pinned(const void *address, const struct block **block)
{
    struct context *context;
    TRY(context_get(&context));
    *block = memory_at(address);
    bool pinned =
        *block && ((*block)->kind == MEMORY_PINNED || (*block)->kind == MEMORY_REGISTERED);
    return pinned ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    const struct block *block;
    TRY(find_pinned(host, &block));
    PUT(device, host);
    return device && !flags ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaHostGetFlags(unsigned *flags, const void *host)
{
    const struct block *block;
    TRY(find_pinned(host, &block));
    PUT(flags, block->flags);
    return flags ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaMemGetInfo(size_t *free_bytes, size_t *total)
{
    struct context *context;
    TRY(context_get_checked(&context));
    PUT(free_bytes, memory_free_bytes(context));
    PUT(total, options()->memory);
    return 0;
}

struct pointer_attributes {
    int type, device;
    const void *on_device, *on_host;
};

static struct pointer_attributes attributes_of(const void *address)
{
    const struct block *block = memory_at(address);
    if (!block)
        return (struct pointer_attributes){0, -2, NULL, address};
    return (struct pointer_attributes){
        block->kind == MEMORY_REGISTERED ? MEMORY_PINNED : (int)block->kind,
        block->context->ordinal, address, block->kind == MEMORY_DEVICE ? NULL : address};
}

int sim_cudaPointerGetAttributes(struct pointer_attributes *attributes, const void *address)
{
    TRY(driver_ready());
    PUT(attributes, attributes_of(address));
    return attributes ? 0 : ERROR_INVALID_VALUE;
}

struct pointer_attributes_10 {
    int memory_type, type, device;
    const void *on_device, *on_host;
    int managed;
};

/* Before 11, plain host memory is an error (cuda_runtime_api.h, cudaPointerGetAttributes). */
int sim_cudaPointerGetAttributes_in10(struct pointer_attributes_10 *attributes, const void *address)
{
    TRY(driver_ready());
    struct pointer_attributes it = attributes_of(address);
    if (!attributes || !it.type)
        return ERROR_INVALID_VALUE;
    *attributes = (struct pointer_attributes_10){
        MIN(it.type, MEMORY_DEVICE), it.type, it.device, it.on_device, it.on_host,
        it.type == MEMORY_MANAGED};
    return 0;
}

int sim_cuPointerGetAttribute(void *value, int attribute, const void *address)
{
    enum { CONTEXT = 1, TYPE, DEVICE_POINTER, HOST_POINTER, BUFFER_ID = 7, IS_MANAGED, ORDINAL };
    TRY(driver_ready());
    struct pointer_attributes it = attributes_of(address);
    if (!value || !it.type || (attribute == HOST_POINTER && !it.on_host))
        return ERROR_INVALID_VALUE;
    if (attribute == CONTEXT)
        return device_context(it.device, value);
    if (attribute == DEVICE_POINTER || attribute == HOST_POINTER)
        *(const void **)value = address;
    else if (attribute == TYPE)
        *(int *)value = MIN(it.type, MEMORY_DEVICE);
    else if (attribute == BUFFER_ID)
        *(unsigned long long *)value = memory_at(address)->id;
    else if (attribute == IS_MANAGED)
        *(int *)value = it.type == MEMORY_MANAGED;
    else if (attribute == ORDINAL)
        *(int *)value = it.device;
    else
        return not_simulated("for this attribute");
    return 0;
}

int sim_cuMemGetAddressRange_v2(void **start, size_t *size, const void *address)
{
    struct context *context;
    TRY(context_get(&context));
    const struct block *block = memory_at(address);
    if (!block)
        return ERROR_NOT_FOUND;
    PUT(start, block->start);
    PUT(size, block->size);
    return 0;
}

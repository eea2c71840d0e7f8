/* Every route by which a kernel is launched, and the questions asked before a launch. */
#include "cuda/model.h"
#include "cuda/module.h"
#include "cuda/stream.h"

#define NESTED_LAUNCHES 16
#define PORTABLE_CLUSTER 8
#define REGISTERS 32

/* Values of cudaFuncAttribute and of cudaLaunchAttributeID. */
enum { DYNAMIC_SHARED_LIMIT = 8, FUNCTION_ATTRIBUTE_END = 20 };
enum { LAUNCH_COOPERATIVE = 2, LAUNCH_CLUSTER = 4 };

struct dim3 {
    unsigned sizes[3];
};

struct launch_attribute {
    int id, padding;
    unsigned value[16];
};

struct launch {
    struct dim3 grid, block;
    size_t shared;
    void *stream;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

/* CUlaunchConfig. `struct launch` itself is cudaLaunchConfig_t. */
struct driver_launch {
    struct dim3 grid, block;
    unsigned shared;
    void *stream;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

static const struct launch_attribute cooperative = {LAUNCH_COOPERATIVE, 0, {1}};

/* The arguments of one launch may hold another. */
static _Thread_local struct launch pushed[NESTED_LAUNCHES];
static _Thread_local int pushed_count;

static uint64_t volume(const unsigned *sizes)
{
    return (uint64_t)sizes[0] * sizes[1] * sizes[2];
}

static bool is_within(struct dim3 shape, int first_limit)
{
    for (int i = 0; i < 3; i++)
        if (!shape.sizes[i] || shape.sizes[i] > (unsigned)model_attribute(first_limit + i))
            return false;
    return true;
}

static int shared_limit(const struct kernel *kernel, const struct context *context)
{
    int chosen = kernel->shared_limits[context->ordinal];
    return chosen ? chosen : DEFAULT_SHARED_BYTES;
}

static int resident_blocks(uint64_t threads, size_t shared)
{
    size_t by_threads =
        (size_t)model_attribute(ATTRIBUTE_PROCESSOR_THREADS) / ((threads + 31) / 32 * 32);
    size_t needed = shared + (size_t)model_attribute(ATTRIBUTE_RESERVED_SHARED);
    size_t by_shared = (size_t)model_attribute(ATTRIBUTE_PROCESSOR_SHARED) / MAX(needed, 1);
    return (int)MIN(MIN(by_threads, by_shared),
                    (size_t)model_attribute(ATTRIBUTE_PROCESSOR_BLOCKS));
}

static int check_attribute(const struct launch *launch, const struct launch_attribute *attribute)
{
    /* All blocks must be resident at once (cuda_runtime_api.h, cudaLaunchCooperativeKernel). */
    if (attribute->id == LAUNCH_COOPERATIVE && attribute->value[0]) {
        int room = resident_blocks(volume(launch->block.sizes), launch->shared) *
                   model_attribute(ATTRIBUTE_PROCESSORS);
        if (!model_attribute(ATTRIBUTE_COOPERATIVE))
            return ERROR_NOT_SUPPORTED;
        return volume(launch->grid.sizes) > (uint64_t)room ? ERROR_COOPERATIVE_TOO_LARGE : 0;
    }
    /* CUDA Programming Guide, "Thread Block Clusters". Some devices take twice the portable size.
     */
    if (attribute->id == LAUNCH_CLUSTER && volume(attribute->value) > 1) {
        bool valid =
            model_attribute(ATTRIBUTE_CLUSTERS) && volume(attribute->value) / 2 <= PORTABLE_CLUSTER;
        for (int i = 0; i < 3; i++)
            valid = valid && launch->grid.sizes[i] % attribute->value[i] == 0;
        return valid ? 0 : ERROR_INVALID_CLUSTER_SIZE;
    }
    return 0;
}

/* The fallback's kernels have one parameter and one dimension. */
static int grid_of(const struct kernel *kernel, const struct launch *launch, void **arguments,
                   struct grid *grid)
{
    *grid = (struct grid){kernel->code, launch->grid.sizes[0], launch->block.sizes[0], NULL};
    if (!kernel->code)
        return 0;
    if (!arguments || !*arguments)
        return ERROR_INVALID_VALUE;
    if (volume(launch->grid.sizes) != grid->blocks || volume(launch->block.sizes) != grid->threads)
        return not_simulated("for this kernel in more than one dimension");
    grid->parameter = *arguments;
    return 0;
}

static int launch_with(const void *handle, const struct launch *launch, void **arguments)
{
    struct kernel *kernel;
    struct context *context;
    struct stream *stream;
    TRY(kernel_load(handle, &kernel, &context));
    TRY(stream_get(launch->stream, &stream));
    /* CUDA Programming Guide, "Stream and Event Behavior". */
    if (stream->context != context)
        return ERROR_INVALID_HANDLE;
    if (!is_within(launch->grid, ATTRIBUTE_GRID_X) ||
        !is_within(launch->block, ATTRIBUTE_BLOCK_X) ||
        volume(launch->block.sizes) > MAX_BLOCK_THREADS)
        return call_api() == API_DRIVER ? ERROR_INVALID_VALUE : ERROR_INVALID_CONFIGURATION;
    if (launch->shared > (size_t)shared_limit(kernel, context) ||
        (launch->attribute_count && !launch->attributes))
        return ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < launch->attribute_count; i++)
        TRY(check_attribute(launch, &launch->attributes[i]));
    struct work work = {WORK_KERNEL, .name = kernel->name};
    TRY(grid_of(kernel, launch, arguments, &work.grid));
    TRY(stream_submit(stream, &work));
    /* CUDA Programming Guide, "Environment Variables". */
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return blocking && !strcmp(blocking, "1") && !stream->capture ? stream_wait(stream) : 0;
}

static int launch_kernel(const void *handle, const struct launch *launch)
{
    return launch_with(handle, launch, NULL);
}

int sim_cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block,
                         void **arguments UNUSED, size_t shared, void *stream)
{
    return launch_kernel(kernel, &(struct launch){grid, block, shared, stream, NULL, 0});
}

int sim_cudaLaunchCooperativeKernel(const void *kernel, struct dim3 grid, struct dim3 block,
                                    void **arguments UNUSED, size_t shared, void *stream)
{
    return launch_kernel(kernel, &(struct launch){grid, block, shared, stream, &cooperative, 1});
}

int sim_cudaLaunchKernelExC(const struct launch *launch, const void *kernel)
{
    TRY(driver_has(11080));
    return launch ? launch_kernel(kernel, launch) : ERROR_INVALID_VALUE;
}

int sim_cuLaunchKernel(const void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                       void *stream, void **arguments, void **extra)
{
    struct launch launch = {
        {{grid_x, grid_y, grid_z}}, {{block_x, block_y, block_z}}, shared, stream, NULL, 0};
    return arguments && extra ? ERROR_INVALID_VALUE : launch_with(kernel, &launch, arguments);
}

int sim_cuLaunchCooperativeKernel(const void *kernel, unsigned grid_x, unsigned grid_y,
                                  unsigned grid_z, unsigned block_x, unsigned block_y,
                                  unsigned block_z, unsigned shared, void *stream)
{
    struct launch launch = {
        {{grid_x, grid_y, grid_z}}, {{block_x, block_y, block_z}}, shared, stream, &cooperative, 1};
    return launch_kernel(kernel, &launch);
}

int sim_cuLaunchKernelEx(const struct driver_launch *it, const void *kernel)
{
    if (!it)
        return ERROR_INVALID_VALUE;
    return launch_kernel(kernel, &(struct launch){it->grid, it->block, it->shared, it->stream,
                                                  it->attributes, it->attribute_count});
}

unsigned sim___cudaPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared,
                                         void *stream)
{
    if (pushed_count == NESTED_LAUNCHES)
        die("more than %d launches are nested", NESTED_LAUNCHES);
    pushed[pushed_count++] = (struct launch){grid, block, shared, stream, NULL, 0};
    return 0;
}

int sim___cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared,
                                   void **stream)
{
    if (!pushed_count)
        return ERROR_MISSING_CONFIGURATION;
    const struct launch *launch = &pushed[--pushed_count];
    *grid = launch->grid;
    *block = launch->block;
    *shared = launch->shared;
    *stream = launch->stream;
    return 0;
}

int sim_cudaFuncSetAttribute(const void *handle, int attribute, int value)
{
    struct kernel *kernel;
    struct context *context;
    TRY(kernel_load(handle, &kernel, &context));
    if (attribute != DYNAMIC_SHARED_LIMIT)
        return attribute > DYNAMIC_SHARED_LIMIT && attribute < FUNCTION_ATTRIBUTE_END
                   ? 0
                   : ERROR_INVALID_VALUE;
    if (value < 0 || value > model_attribute(ATTRIBUTE_SHARED_OPT_IN))
        return ERROR_INVALID_VALUE;
    kernel->shared_limits[context->ordinal] = value;
    return 0;
}

/* The start of cudaFuncAttributes, which is the whole of it before 12. */
struct function_attributes {
    size_t shared, constant, local;
    int threads, registers, ptx_target, binary_target, cache_mode, dynamic_shared, carve_out;
};

static int attributes_of(const void *handle, struct function_attributes *attributes)
{
    struct kernel *kernel;
    struct context *context;
    TRY(kernel_load(handle, &kernel, &context));
    *attributes = (struct function_attributes){0,
                                               0,
                                               0,
                                               MAX_BLOCK_THREADS,
                                               REGISTERS,
                                               kernel_target(kernel),
                                               kernel_target(kernel),
                                               0,
                                               shared_limit(kernel, context),
                                               -1};
    return 0;
}

int sim_cudaFuncGetAttributes(struct function_attributes *attributes, const void *handle)
{
    if (!attributes)
        return ERROR_INVALID_VALUE;
    memset(attributes, 0, call_major() >= 12 ? 144 : sizeof *attributes);
    return attributes_of(handle, attributes);
}

int sim_cuFuncGetAttribute(int *value, int attribute, const void *handle)
{
    struct function_attributes it;
    TRY(attributes_of(handle, &it));
    const int values[FUNCTION_ATTRIBUTE_END] = {
        it.threads,        0,           0, 0, it.registers, it.ptx_target, it.binary_target, 0,
        it.dynamic_shared, it.carve_out};
    if (!value || attribute < 0 || attribute >= FUNCTION_ATTRIBUTE_END)
        return ERROR_INVALID_VALUE;
    *value = values[attribute];
    return 0;
}

int sim_cudaFuncGetName(const char **name, const void *handle)
{
    struct kernel *kernel;
    TRY(driver_has(12030));
    TRY(kernel_find(handle, &kernel));
    PUT(name, kernel->name);
    return name ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *handle, int threads,
                                                      size_t shared)
{
    struct function_attributes it;
    TRY(attributes_of(handle, &it));
    if (!blocks || threads <= 0)
        return ERROR_INVALID_VALUE;
    bool fits = threads <= it.threads && shared <= (size_t)it.dynamic_shared;
    *blocks = fits ? resident_blocks((uint64_t)threads, shared) : 0;
    return 0;
}

#include "cuda/work.h"

#include "cuda/memory.h"

#define CHUNK (64 * KIB)

static char *rows_at(const void *address, size_t pitch, const struct work *work)
{
    size_t size;
    if (__builtin_mul_overflow(pitch, work->height - 1, &size) ||
        __builtin_add_overflow(size, work->width, &size))
        return NULL;
    return memory_bytes(address, size);
}

bool work_in_bounds(const struct work *work)
{
    return rows_at(work->to, work->to_pitch, work) &&
           (work->kind == WORK_FILL || rows_at(work->from, work->from_pitch, work));
}

/* Writes only what differs, so that large tensors which nothing has touched take no memory. */
static void copy_row(char *to, const char *from, size_t size)
{
    for (size_t done = 0; done < size; done += CHUNK)
        if (memcmp(to + done, from + done, MIN(CHUNK, size - done)) != 0)
            memmove(to + done, from + done, MIN(CHUNK, size - done));
}

static void fill_row(char *to, const struct work *work)
{
    if (!work->value && memory_at(to) == NULL)
        memory_clear(to, work->width);
    else if (work->value_size == 1)
        memset(to, (int)work->value, work->width);
    else
        for (size_t done = 0; done < work->width; done += work->value_size)
            memcpy(to + done, &work->value, work->value_size);
}

static void transfer(struct context *context, const struct work *work)
{
    char *to = rows_at(work->to, work->to_pitch, work);
    const char *from = work->kind == WORK_COPY ? rows_at(work->from, work->from_pitch, work) : NULL;
    /* A graph has outlived its memory. */
    if (!to || (work->kind == WORK_COPY && !from)) {
        context_fault(context, ERROR_ILLEGAL_ADDRESS, "");
        return;
    }
    for (size_t row = 0; row < work->height; row++) {
        if (from)
            copy_row(to + row * work->to_pitch, from + row * work->from_pitch, work->width);
        else
            fill_row(to + row * work->to_pitch, work);
    }
}

static void run_on_host(const void *context)
{
    const struct work *work = context;
    if (work->kind == WORK_HOST_FUNCTION)
        ((void (*)(void *))work->function)(work->data);
    else
        ((void (*)(void *, int, void *))work->function)(work->stream, work->fault, work->data);
}

bool work_run(struct context *context, const struct work *work)
{
    static long launches;
    /* After a fault only cudaStreamAddCallback's functions run (cuda_runtime_api.h). */
    if (work->kind == WORK_CALLBACK || (work->kind == WORK_HOST_FUNCTION && !context->fault)) {
        struct work told = *work;
        told.fault = context->fault;
        call_back(run_on_host, &told);
    }
    if (context->fault)
        return true;
    if (work->fault)
        context_fault(context, work->fault, "");
    if (work->kind == WORK_COPY || work->kind == WORK_FILL)
        transfer(context, work);
    if (work->kind == WORK_LIBRARY && !work->fault)
        ((void (*)(const void *))work->function)(work->data);
    if (work->kind != WORK_KERNEL)
        return !work->endless;
    if (++launches == options()->fault)
        context_fault(context, ERROR_ASSERT, work->name);
    else if (work->grid.code && launches != options()->hang)
        context_fault(context, grid_run(&work->grid), work->name);
    return launches != options()->hang;
}

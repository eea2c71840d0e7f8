#include "cudnn/results.h"

#include "core/call.h"
#include "cuda/memory.h"
#include "cuda/work.h"

#include <math.h>
#include <time.h>

float *floats_at(const void *address, size_t count)
{
    return memory_at(address) ? (float *)memory_bytes(address, count * sizeof(float)) : NULL;
}

float *tensor_floats(const void *address, const struct tensor *tensor)
{
    size_t last = 0;
    for (int i = 0; i < tensor->rank; i++)
        last += (size_t)(tensor->dims[i] - 1) * (size_t)tensor->strides[i];
    return tensor->type == FLOAT ? floats_at(address, last + 1) : NULL;
}

size_t tensor_offset(const struct tensor *tensor, size_t position, int coordinates[MAX_RANK])
{
    size_t offset = 0;
    for (int i = tensor->rank; i-- > 0; position /= (size_t)tensor->dims[i]) {
        coordinates[i] = (int)(position % (size_t)tensor->dims[i]);
        offset += (size_t)coordinates[i] * (size_t)tensor->strides[i];
    }
    return offset;
}

void blend(const struct job *job, float *y, double result)
{
    *y = (float)(job->alpha * result + (job->beta != 0 ? job->beta * *y : 0));
}

void job_scale(struct job *job, const void *alpha, const void *beta)
{
    memcpy(&job->alpha, alpha, sizeof job->alpha);
    memcpy(&job->beta, beta, sizeof job->beta);
}

static void run_job(const void *data)
{
    const struct job *job = data;
    float *first = job->calculate(job);
    if (first && job->defect == DEFECT_VALUE)
        *first += 0.05F * (1 + fabsf(*first));
    if (first && job->defect == DEFECT_NAN)
        *first = NAN;
}

/* As the driver does while it compiles PTX. */
static void spin(void)
{
    enum { SECONDS = 40 };
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while (now.tv_sec - start.tv_sec < SECONDS);
}

int compute_job(const struct handle *handle, struct job *job, const void *const *pointers,
                size_t count)
{
    job->defect = defect_of(call_function());
    struct work work = {WORK_LIBRARY, .function = (code)run_job, .data = job,
                        .data_size = sizeof *job};
    if (job->defect == DEFECT_CRASH)
        abort();
    if (job->defect == DEFECT_BUSY)
        spin();
    if (!job->calculate || options()->no_results || job->defect == DEFECT_UNWRITTEN)
        work = (struct work){WORK_NOTHING};
    work.fault = job->defect == DEFECT_FAULT ? ERROR_ILLEGAL_ADDRESS : 0;
    work.endless = job->defect == DEFECT_HANG;
    return compute_work(handle, &work, pointers, count);
}

#include "cudnn/release.h"

#include "sim_reals.h"

#include <stdatomic.h>

/* From the support matrices under docs.nvidia.com/deeplearning/cudnn. Code for sm_86 also runs on
 * sm_89. From 9.11 an old GPU passes cudnnCreate and fails later (JuliaGPU/CUDA.jl#2890). */
static const struct support {
    int since;
    int creates_from, runs_from, runs_to;
} support[] = {
    {RELEASE(9, 11, 0), 50, 75, 999},
    {RELEASE(9, 7, 0), 50, 50, 999},
    {RELEASE(8, 8, 0), 50, 50, 90},
    {RELEASE(8, 6, 0), 35, 35, 90},
    {RELEASE(8, 0, 0), 35, 35, 89},
    {RELEASE(7, 3, 0), 30, 30, 75},
    {0, 30, 30, 72},
};

static int chosen_release(void)
{
    static atomic_bool said;
    int chosen = options()->cudnn;
    if (!chosen || chosen / 10000 == call_major())
        return chosen;
    if (!atomic_exchange(&said, true))
        say("--cudnn-version does not apply to the cuDNN %d in this process", call_major());
    return 0;
}

int cudnn_release(void)
{
    if (chosen_release())
        return chosen_release();
    int version = (int)real_cudnnGetVersion();
    return call_major() < 9 ? RELEASE(version / 1000, 0, version % 1000) : version;
}

bool release_between(int first, int fixed)
{
    return cudnn_release() >= first && cudnn_release() < fixed;
}

static const struct support *supported(void)
{
    const struct support *it = support;
    while (it->since > cudnn_release())
        it++;
    return it;
}

bool gpu_is_too_old(void)
{
    return options()->sm < supported()->creates_from;
}

bool release_has_code_for_gpu(void)
{
    /* No toolkit before 11 knows sm_80. */
    int newest = real_cudnnGetCudartVersion() < 11000 ? 75 : 999;
    return options()->sm >= supported()->runs_from &&
           options()->sm <= MIN(supported()->runs_to, newest);
}

size_t sim_cudnnGetVersion(void)
{
    int release = cudnn_release();
    return (size_t)(call_major() < 9 ? release / 10000 * 1000 + release % 10000 : release);
}

int sim_cudnnGetProperty(int type, int *value)
{
    TRY(real_cudnnGetProperty(type, value));
    int release = cudnn_release();
    const int parts[] = {release / 10000, release / 100 % 100, release % 100};
    if (type >= 0 && type < (int)COUNT(parts))
        *value = parts[type];
    return 0;
}

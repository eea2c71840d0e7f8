/* The real setter needs a real handle, so the descriptor's contents are kept here. */
#include "cudnn/dropout.h"

#include "core/objects.h"
#include "cudnn/tensor.h"
#include "sim_reals.h"

/* Our own figure. */
#define STATES_BYTES (256 * KIB)

struct dropout {
    float probability;
    void *states;
    uint64_t seed;
};

float dropout_share(const void *descriptor)
{
    const struct dropout *dropout = object_find(OBJECT_DROPOUT, descriptor);
    return dropout ? dropout->probability : 0;
}

int sim_cudnnDropoutGetStatesSize(const struct handle *handle, size_t *size)
{
    TRY(handle_check(handle));
    REFUSE_IF(!size, BAD_PARAM);
    *size = STATES_BYTES;
    return 0;
}

int sim_cudnnSetDropoutDescriptor(void *descriptor, const struct handle *handle, float probability,
                                  void *states, size_t size, uint64_t seed)
{
    enum { INVALID_VALUE = 2001 };
    TRY(handle_check(handle));
    REFUSE_IF(!descriptor || !(probability >= 0 && probability <= 1), BAD_PARAM);
    REFUSE_IF(states && size < STATES_BYTES, INVALID_VALUE);
    /* A kernel seeds the states, unless they are only being restored (API reference). */
    if (states && !strstr(call_function()->name, "Restore"))
        TRY(compute(handle, POINTERS(states)));
    struct dropout *dropout = object_new(OBJECT_DROPOUT, descriptor, sizeof *dropout);
    *dropout = (struct dropout){probability, states, seed};
    return 0;
}

int sim_cudnnGetDropoutDescriptor(const void *descriptor, const struct handle *handle,
                                  float *probability, void **states, uint64_t *seed)
{
    const struct dropout *dropout = object_find(OBJECT_DROPOUT, descriptor);
    TRY(handle_check(handle));
    REFUSE_IF(!dropout, BAD_PARAM);
    PUT(probability, dropout->probability);
    PUT(states, dropout->states);
    PUT(seed, dropout->seed);
    return 0;
}

int sim_cudnnDestroyDropoutDescriptor(void *descriptor)
{
    object_delete(OBJECT_DROPOUT, descriptor);
    return real_cudnnDestroyDropoutDescriptor(descriptor);
}

int sim_cudnnDropoutForward(const struct handle *handle, const void *descriptor, const void *x_desc,
                            const void *x, const void *y_desc, void *y, void *reserve,
                            size_t reserve_size)
{
    struct tensor input, output;
    size_t needed = 0;
    REFUSE_IF(!object_find(OBJECT_DROPOUT, descriptor), BAD_PARAM);
    TRY(tensor_read(x_desc, &input));
    TRY(tensor_read_like(y_desc, &input, &output));
    TRY(real_cudnnDropoutGetReserveSpaceSize(x_desc, &needed));
    REFUSE_IF(reserve_size < needed, BAD_PARAM);
    return compute_all(handle, POINTERS(x, y, reserve));
}

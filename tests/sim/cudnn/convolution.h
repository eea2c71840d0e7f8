/* A convolution of the legacy API. Backward passes name their tensors as the forward pass does. */
#pragma once

#include "cudnn/tensor.h"

enum pass { FORWARD, BACKWARD_DATA, BACKWARD_FILTER };

struct convolution {
    enum pass pass;
    struct tensor x, w, y;
    int spatial, compute_type, groups;
    bool flips; /* CUDNN_CONVOLUTION, and not cross-correlation. */
    int pads[MAX_RANK], strides[MAX_RANK], dilations[MAX_RANK];
};

int convolution_read(const struct handle *handle, enum pass pass, const void *x, const void *w,
                     const void *descriptor, const void *y, struct convolution *convolution);
bool convolution_is_strided(const struct convolution *convolution);
/* Refuses an algorithm that does not cover the case. */
int algorithm_workspace(const struct convolution *convolution, int algorithm, size_t *size);

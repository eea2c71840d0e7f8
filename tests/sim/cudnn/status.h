/* cuDNN's statuses. Handlers use the numbers of version 9 (cudnn_graph.h) for every major. */
#pragma once

#include "core/common.h"

enum {
    NOT_INITIALIZED = 1001,
    BAD_PARAM = 2000,
    BAD_PARAM_NULL_POINTER = 2002,
    BAD_PARAM_NOT_FINALIZED = 2004,
    NOT_SUPPORTED = 3000,
    ARCH_MISMATCH = 3007,
    INTERNAL_ERROR = 4000,
    EXECUTION_FAILED = 5000,
};

/* Like cuDNN, this keeps the failed condition as the text of cudnnGetLastErrorString. */
#define REFUSE_IF(condition, status)                                                               \
    do {                                                                                           \
        if (condition)                                                                             \
            return refuse(status, #condition);                                                     \
    } while (0)

void set_last_error(const char *reason);

static inline int refuse(int status, const char *reason)
{
    set_last_error(reason);
    return status;
}

/* Leaves a number of version 7 or 8 as it is. */
int status_in_major(int status, int major);

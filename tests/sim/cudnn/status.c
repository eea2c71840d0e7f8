#include "cudnn/status.h"

#include "sim_reals.h"

#include <stdio.h>

static _Thread_local const char *last_reason;

/* From cudnn.h of 7.6.5 and cudnn_ops_infer.h of 8.2.1. Other sub-codes count as their category. */
static const struct {
    int status, old;
} old_numbers[] = {
    {1001, 1},  {4003, 2},  {4004, 2},  {2001, 5}, {3007, 6}, {4006, 7}, {1005, 10}, {3008, 11},
    {1006, 12}, {1007, 13}, {1002, 14}, {1000, 1}, {2000, 3}, {3000, 9}, {4000, 4},  {5000, 8},
};

int status_in_major(int status, int major)
{
    for (size_t i = 0; major < 9 && i < COUNT(old_numbers); i++)
        if (old_numbers[i].status == status || old_numbers[i].status == status / 1000 * 1000)
            return old_numbers[i].old;
    return status;
}

/* This drops the real library's text, so that any which it holds later is newer than ours. */
void set_last_error(const char *reason)
{
    char older[2];
    if (call_major() < 9)
        return;
    real_cudnnGetLastErrorString(older, sizeof older);
    last_reason = reason;
}

void sim_cudnnGetLastErrorString(char *message, size_t size)
{
    real_cudnnGetLastErrorString(message, size);
    if (!message || !size)
        return;
    if (!*message && last_reason)
        snprintf(message, size, "%s", last_reason);
    last_reason = NULL;
}

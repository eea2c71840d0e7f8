/* From a thread to its elements. */
#pragma once

#include "fallback/kernels/numbers.h"

struct offsets {
    int64_t lane[CG_LANES];

    METHOD int64_t operator[](int index) const
    {
        return lane[index];
    }
};

DEVICE int64_t quotient(int64_t number, const cg_divisor &divisor)
{
    if (number >> 31)
        return (int64_t)((uint64_t)number / (uint64_t)divisor.size);
    uint32_t small = (uint32_t)number;
    return ((uint32_t)((uint64_t)small * divisor.magic >> 32) + small) >> divisor.shift;
}

/* The compiler drops the lanes that a kernel does not read. */
DEVICE offsets locate(const cg_walk &walk, int64_t index, offsets at = {})
{
    UNROLL
    for (int lane = 0; lane < CG_LANES; lane++)
        at.lane[lane] += walk.origin[lane];
    NO_UNROLL
    for (int axis = 0; axis < walk.rank; axis++) {
        const cg_divisor &divisor = walk.axes[axis].divisor;
        int64_t rest = axis + 1 < walk.rank ? quotient(index, divisor) : 0;
        int64_t digit = index - rest * divisor.size;
        UNROLL
        for (int lane = 0; lane < CG_LANES; lane++)
            at.lane[lane] += digit * walk.axes[axis].stride[lane];
        index = rest;
    }
    return at;
}

DEVICE bool is_inside(const cg_bounds &bounds, int64_t position)
{
    return ((position ^ (position - bounds.sizes)) & bounds.guards) == bounds.guards;
}

/* Loops over the thread's share of `count` items. */
#define EACH_ITEM(index, count)                                                                    \
    NO_UNROLL                                                                                      \
    for (int64_t index = (int64_t)block_index() * CG_MAP_ITEMS + thread_index(),                   \
                 end_ = lesser<int64_t>(count, ((int64_t)block_index() + 1) * CG_MAP_ITEMS);       \
         (index) < end_; (index) += CG_THREADS)

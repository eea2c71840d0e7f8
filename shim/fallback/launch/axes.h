/* Index spaces, from which the kernels' walks are made. */
#pragma once

#include "fallback/launch/tensor.h"

struct cg_axis {
    int64_t size;
    int64_t stride[CG_LANES];
};

struct cg_axes {
    int rank;
    struct cg_axis axis[CG_OP_RANK];
    int64_t origin[CG_LANES];
};

/* The tensor in each lane, or NULL. */
struct cg_lanes {
    const struct cg_op_tensor *tensor[CG_LANES];
};

/* Leaves out an axis of size 1. */
void cg_axes_add(struct cg_axes *axes, struct cg_axis axis);
/* One dimension of several tensors. Those that have size 1 there are broadcast. */
struct cg_axis cg_axis_of(const struct cg_lanes *lanes, int dimension, int64_t size);
struct cg_axes cg_axes_of(const struct cg_lanes *lanes, const struct cg_op_tensor *shape);
int64_t cg_axes_count(const struct cg_axes *axes);

/* Puts the smallest strides of a lane first. */
void cg_axes_sort(struct cg_axes *axes, int lane);
/* Gives a lane the strides of a packed array, in the present order. Returns the next stride. */
int64_t cg_axes_pack(struct cg_axes *axes, int lane, int64_t stride);

/* Sorted so that neighbouring threads are neighbours in `lane`, with axes joined where possible. */
struct cg_walk cg_walk_of(struct cg_axes axes, int lane);
/* How many times more memory a warp fetches than it uses, if it follows such an axis. */
double cg_waste(int64_t size, int64_t stride);
double cg_walk_waste(const struct cg_walk *walk, int lane);
struct cg_divisor cg_divisor_of(int64_t size);

/* Builds a `cg_bounds`, from `{0}`. */
struct cg_fields {
    struct cg_bounds bounds;
    int bits;
};
/* Adds a coordinate that is inside from 0 to `size`, and stays within `reach` of 0. Returns what a
 * step of 1 adds to the position, which starts at `bounds.guards`. */
int64_t cg_fields_add(struct cg_fields *fields, int64_t size, int64_t reach);
const char *cg_check_fields(const struct cg_fields *fields);

static inline int64_t cg_ceiling(int64_t number, int64_t divisor)
{
    return (number + divisor - 1) / divisor;
}

static inline int64_t cg_clamp(int64_t number, int64_t low, int64_t high)
{
    return number < low ? low : number > high ? high : number;
}

/* For offsets into padding, which may wrap because they are never followed. */
static inline int64_t cg_times(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

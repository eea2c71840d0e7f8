#include "fallback/launch/axes.h"

#define SECTOR 8 /* The floats in the smallest access to memory. */
#define POSITION_BITS 62

void cg_axes_add(struct cg_axes *axes, struct cg_axis axis)
{
    if (axis.size != 1)
        axes->axis[axes->rank++] = axis;
}

struct cg_axis cg_axis_of(const struct cg_lanes *lanes, int dimension, int64_t size)
{
    struct cg_axis axis = {.size = size};
    for (int lane = 0; lane < CG_LANES; lane++)
        if (lanes->tensor[lane])
            axis.stride[lane] = cg_stride(lanes->tensor[lane], dimension);
    return axis;
}

struct cg_axes cg_axes_of(const struct cg_lanes *lanes, const struct cg_op_tensor *shape)
{
    struct cg_axes axes = {0};
    for (int i = 0; i < shape->rank; i++)
        cg_axes_add(&axes, cg_axis_of(lanes, i, shape->dims[i]));
    return axes;
}

int64_t cg_axes_count(const struct cg_axes *axes)
{
    int64_t count = 1;
    for (int i = 0; i < axes->rank; i++)
        count *= axes->axis[i].size;
    return count;
}

/* A stride of 0 wraps round to the end. */
static uint64_t sort_key(const struct cg_axis *axis, int lane)
{
    return (uint64_t)llabs(axis->stride[lane]) - 1;
}

void cg_axes_sort(struct cg_axes *axes, int lane)
{
    for (int i = 1; i < axes->rank; i++) {
        struct cg_axis moved = axes->axis[i];
        int to = i;
        for (; to > 0 && sort_key(&axes->axis[to - 1], lane) > sort_key(&moved, lane); to--)
            axes->axis[to] = axes->axis[to - 1];
        axes->axis[to] = moved;
    }
}

int64_t cg_axes_pack(struct cg_axes *axes, int lane, int64_t stride)
{
    axes->origin[lane] = 0;
    for (int i = 0; i < axes->rank; i++) {
        axes->axis[i].stride[lane] = stride;
        stride *= axes->axis[i].size;
    }
    return stride;
}

struct cg_divisor cg_divisor_of(int64_t size)
{
    /* Any number that takes the quick way is smaller. */
    if (size >> 31)
        return (struct cg_divisor){size, 0, 31};
    uint32_t shift = 0;
    while ((int64_t)1 << shift < size)
        shift++;
    uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)size;
    return (struct cg_divisor){size, (uint32_t)((excess << 32) / (uint64_t)size + 1), shift};
}

static bool continues(const struct cg_axis *inner, const struct cg_axis *outer)
{
    for (int lane = 0; lane < CG_LANES; lane++)
        if (outer->stride[lane] != cg_times(inner->stride[lane], inner->size))
            return false;
    return true;
}

struct cg_walk cg_walk_of(struct cg_axes axes, int lane)
{
    struct cg_walk walk = {.count = cg_axes_count(&axes)};
    memcpy(walk.origin, axes.origin, sizeof walk.origin);
    cg_axes_sort(&axes, lane);
    for (int i = 0; i < axes.rank && walk.count; walk.rank++) {
        struct cg_axis joined = axes.axis[i++];
        while (i < axes.rank && continues(&joined, &axes.axis[i]))
            joined.size *= axes.axis[i++].size;
        walk.axes[walk.rank].divisor = cg_divisor_of(joined.size);
        memcpy(walk.axes[walk.rank].stride, joined.stride, sizeof joined.stride);
    }
    return walk;
}

double cg_waste(int64_t size, int64_t stride)
{
    double by_gaps = (double)cg_clamp(llabs(stride), 1, SECTOR);
    double by_shortness = SECTOR / (double)cg_clamp(size, 1, SECTOR);
    return by_gaps > by_shortness ? by_gaps : by_shortness;
}

double cg_walk_waste(const struct cg_walk *walk, int lane)
{
    return cg_waste(walk->axes[0].divisor.size, walk->axes[0].stride[lane]);
}

int64_t cg_fields_add(struct cg_fields *fields, int64_t size, int64_t reach)
{
    /* The lowest field is for `outside`: its size is 1, and it may hold up to 2. */
    if (!fields->bits)
        *fields = (struct cg_fields){{.guards = 4, .sizes = 1, .outside = 1}, 3};
    int width = 1, first = fields->bits;
    while ((int64_t)1 << width <= reach + size)
        width++;
    fields->bits += width + 1;
    if (fields->bits > POSITION_BITS)
        return 0;
    fields->bounds.guards |= (int64_t)1 << (first + width);
    fields->bounds.sizes |= size << first;
    return (int64_t)1 << first;
}

const char *cg_check_fields(const struct cg_fields *fields)
{
    return fields->bits > POSITION_BITS ? "the padded input is too large" : NULL;
}

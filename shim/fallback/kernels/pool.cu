/* Pooling. Backward gathers from the windows over each element, so it needs no atomics. */
#include "fallback/kernels/functions.h"
#include "fallback/kernels/reduce.h"

template <class Real> struct window {
    Real sum, largest;
    int32_t count;
    int32_t chosen; /* The index of the largest, from 1. */

    /* A NaN that gets here beats any number. */
    METHOD void offer(Real value, int32_t index)
    {
        bool tie = value == largest || (is_nan(value) && is_nan(largest));
        if (!chosen || (tie ? index < chosen : value > largest || is_nan(value))) {
            largest = value;
            chosen = index;
        }
    }

    METHOD void add(const cg_pool_params &p, const offsets &at)
    {
        if (!is_inside(p.bounds, at[CG_POOL_POSITION]))
            return;
        Real x = load_or_zero<Real>(p.x, at[CG_POOL_X]);
        sum += x;
        count++;
        offer(is_nan(x) && !p.propagate_nan ? -infinity<Real>() : x,
              (int32_t)at[CG_POOL_INDEX] + 1);
    }

    METHOD void merge(const window &other)
    {
        sum += other.sum;
        count += other.count;
        if (other.chosen)
            offer(other.largest, other.chosen);
    }

    METHOD void finish(const cg_pool_params &p, const offsets &at) const
    {
        bool maximum = p.mode == CG_OP_POOL_MAX;
        int32_t divisor = p.mode == CG_OP_POOL_AVERAGE ? count : p.window_size;
        if (p.notes)
            element<int32_t>(p.notes, at[CG_POOL_NOTE]) = maximum ? chosen - 1 : divisor;
        else
            store_blended(p.y, at[CG_POOL_Y], maximum ? largest : sum / (Real)divisor, p.blend);
    }
};

template <class Real> DEVICE void pool(const cg_pool_params &p)
{
    reduce<window<Real>>(p);
}

struct window_place {
    int64_t dy, note, index;
};

template <int AXIS> struct from_axis {
};

template <class Real>
DEVICE Real gather_windows(const cg_unpool_params &p, const offsets &, window_place place,
                           from_axis<CG_OP_SPATIAL>)
{
    int32_t note = element<int32_t>(p.notes, place.note);
    if (p.maximum)
        return note == place.index ? load<Real>(p.dy, place.dy) : 0;
    return load<Real>(p.dy, place.dy) / (Real)note;
}

/* The sum over the windows that cover an element, along this axis and those after it. */
template <class Real, int AXIS>
DEVICE Real gather_windows(const cg_unpool_params &p, const offsets &at, window_place place,
                           from_axis<AXIS>)
{
    const cg_unpool_axis &axis = p.axes[AXIS];
    Real sum = 0;
    int64_t which = lesser(quotient(at[AXIS], axis.stride), axis.windows - 1);
    NO_UNROLL
    for (int64_t within = at[AXIS] - which * axis.stride.size; which >= 0 && within < axis.window;
         which--, within += axis.stride.size) {
        window_place next = {place.dy + which * axis.dy_stride,
                             place.note + which * axis.note_stride,
                             place.index + within * axis.index_stride};
        sum += gather_windows<Real>(p, at, next, from_axis<AXIS + 1>());
    }
    return sum;
}

template <class Real> DEVICE void pool_backward(const cg_unpool_params &p)
{
    EACH_ITEM (index, p.walk.count) {
        offsets at = locate(p.walk, index);
        Real dx =
            gather_windows<Real>(p, at, {at[CG_UNPOOL_DY], at[CG_UNPOOL_NOTE], 0}, from_axis<0>());
        store_blended(p.dx, at[CG_UNPOOL_DX], dx, p.blend);
    }
}

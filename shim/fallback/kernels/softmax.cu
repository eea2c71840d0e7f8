/* Softmax: a reduction for each distribution, and then a pass over the elements. */
#include "fallback/kernels/functions.h"
#include "fallback/kernels/reduce.h"

/* The sum of exp(x - largest), rescaled whenever the largest grows. It is 0 only while empty. */
template <class Real> struct exponent_sum {
    Real largest, sum;

    METHOD void add(const cg_softmax_params &p, const offsets &at)
    {
        Real x = load<Real>(p.x, at[CG_X]);
        /* A masked element adds nothing, and would give NaN if it met another. */
        if (x != -infinity<Real>())
            merge({x, x < infinity<Real>() ? 1 : x * 0});
    }

    METHOD void merge(const exponent_sum &other)
    {
        if (other.sum == 0)
            return;
        bool grows = sum == 0 || other.largest > largest;
        exponent_sum high = grows ? other : *this, low = grows ? *this : other;
        largest = high.largest;
        sum = high.sum + (low.sum == 0 ? 0 : low.sum * exponential(low.largest - high.largest));
    }

    METHOD void finish(const cg_softmax_params &p, const offsets &at) const
    {
        element<Real>(p.largest, at[CG_STATISTIC]) = sum == 0 ? -infinity<Real>() : largest;
        element<Real>(p.sums, at[CG_STATISTIC]) = p.logarithm && sum != 0 ? logarithm(sum) : sum;
    }
};

template <class Real> DEVICE void softmax_statistics(const cg_softmax_params &p)
{
    reduce<exponent_sum<Real>>(p);
}

template <class Real> DEVICE void softmax_apply(const cg_softmax_params &p)
{
    EACH_ITEM (index, p.reduction.kept.count) {
        offsets at = locate(p.reduction.kept, index);
        Real x = load<Real>(p.x, at[CG_X]) - element<Real>(p.largest, at[CG_STATISTIC]);
        Real sum = element<Real>(p.sums, at[CG_STATISTIC]);
        store_blended(p.y, at[CG_Y], p.logarithm ? x - sum : exponential(x) / sum, p.blend);
    }
}

template <class Real> struct weighted_sum {
    Real sum;

    METHOD void add(const cg_softmax_params &p, const offsets &at)
    {
        sum += load<Real>(p.dy, at[CG_DY]) * (p.logarithm ? 1 : load<Real>(p.y, at[CG_Y]));
    }

    METHOD void merge(const weighted_sum &other)
    {
        sum += other.sum;
    }

    METHOD void finish(const cg_softmax_params &p, const offsets &at) const
    {
        element<Real>(p.sums, at[CG_STATISTIC]) = sum;
    }
};

template <class Real> DEVICE void softmax_sums(const cg_softmax_params &p)
{
    reduce<weighted_sum<Real>>(p);
}

template <class Real> DEVICE void softmax_backward(const cg_softmax_params &p)
{
    EACH_ITEM (index, p.reduction.kept.count) {
        offsets at = locate(p.reduction.kept, index);
        Real y = load<Real>(p.y, at[CG_Y]), dy = load<Real>(p.dy, at[CG_DY]);
        Real sum = element<Real>(p.sums, at[CG_STATISTIC]);
        Real dx = p.logarithm ? dy - exponential(y) * sum : y * (dy - sum);
        store_blended(p.dx, at[CG_DX], dx, p.blend);
    }
}

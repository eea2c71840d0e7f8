/* Elementary functions, good to a few units in the last place. NVIDIA's libdevice is not ours to
 * ship, and the hardware's approximations stop at float. */
#pragma once

#include "fallback/kernels/numbers.h"

template <class Real> struct format;

template <> struct format<float> {
    using bits = uint32_t;
    static constexpr int fraction = 23, bias = 127, exp_terms = 8, log_terms = 5;
    static constexpr float exp_limit = 110; /* Beyond it, exp is 0 or infinite. */
};

template <> struct format<double> {
    using bits = uint64_t;
    static constexpr int fraction = 52, bias = 1023, exp_terms = 14, log_terms = 11;
    static constexpr double exp_limit = 760;
};

/* The first part is short, so that its multiples are exact. */
#define LN2_HIGH 0.693359375
#define LN2_LOW (-2.121944400546905827679e-4)
#define LOG2_E 1.44269504088896340736
#define SQRT_2 1.41421356237309504880

template <class Real> DEVICE Real infinity()
{
    return (Real)__builtin_inff();
}

DEVICE float square_root(float x)
{
    return __builtin_sqrtf(x);
}

DEVICE double square_root(double x)
{
    return __builtin_sqrt(x);
}

template <class Real> DEVICE Real power_of_two(int exponent)
{
    using bits = typename format<Real>::bits;
    return bits_as<Real>((bits)(exponent + format<Real>::bias) << format<Real>::fraction);
}

/* exp(x) - 1 by its series, for |x| up to ln(2) / 2. */
template <class Real> DEVICE Real small_exp_minus_one(Real x)
{
    Real sum = 1;
    UNROLL
    for (int term = format<Real>::exp_terms; term > 1; term--)
        sum = 1 + sum * x * ((Real)1 / (Real)term);
    return sum * x;
}

template <class Real> DEVICE Real exponential(Real x)
{
    if (!(x < format<Real>::exp_limit))
        return x * infinity<Real>();
    if (x < -format<Real>::exp_limit)
        return 0;
    int twos = (int)(x * (Real)LOG2_E + (x < 0 ? (Real)-0.5 : (Real)0.5));
    Real rest = x - (Real)twos * (Real)LN2_HIGH - (Real)twos * (Real)LN2_LOW;
    /* Two factors, since the whole power may be out of range. */
    return (1 + small_exp_minus_one(rest)) * power_of_two<Real>(twos / 2) *
           power_of_two<Real>(twos - twos / 2);
}

template <class Real> DEVICE Real exp_minus_one(Real x)
{
    return x * x < (Real)0.12 ? small_exp_minus_one(x) : exponential(x) - 1;
}

/* For x of at least 1. */
template <class Real> DEVICE Real logarithm(Real x)
{
    if (!(x < infinity<Real>()))
        return x;
    auto bits = bits_as<typename format<Real>::bits>(x * (Real)SQRT_2);
    int twos = (int)(bits >> format<Real>::fraction) - format<Real>::bias;
    Real rest = x * power_of_two<Real>(-twos), s = (rest - 1) / (rest + 1), sum = 0;
    UNROLL
    for (int term = format<Real>::log_terms - 1; term >= 0; term--)
        sum = sum * s * s + (Real)2 / (Real)(2 * term + 1);
    return (Real)twos * (Real)LN2_HIGH + (sum * s + (Real)twos * (Real)LN2_LOW);
}

template <class Real> DEVICE Real sigmoid(Real x)
{
    return 1 / (1 + exponential(-x));
}

template <class Real> DEVICE Real hyperbolic_tangent(Real x)
{
    Real less = exp_minus_one(x < 0 ? 2 * x : -2 * x), negative = less / (less + 2);
    return x < 0 ? negative : 0 - negative;
}

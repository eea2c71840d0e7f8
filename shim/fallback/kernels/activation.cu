/* Activations. With the identity, forward is also the broadcast add and the converting copy. */
#include "fallback/kernels/activation.h"
#include "fallback/kernels/walk.h"

template <class Real> DEVICE void activate(const cg_activate_params &p)
{
    EACH_ITEM (index, p.walk.count) {
        offsets at = locate(p.walk, index);
        Real x = load_or_zero<Real>(p.x, at[CG_X]);
        store_blended(p.y, at[CG_Y], activated(p.activation, x), p.blend);
    }
}

template <class Real> DEVICE void activate_backward(const cg_activate_params &p)
{
    EACH_ITEM (index, p.walk.count) {
        offsets at = locate(p.walk, index);
        Real x = load_or_zero<Real>(p.x, at[CG_X]), y = load_or_zero<Real>(p.y, at[CG_Y]);
        Real dx = before_activation(p.activation, p.x.type, x, y, load<Real>(p.dy, at[CG_DY]));
        store_blended(p.dx, at[CG_DX], dx, p.blend);
    }
}

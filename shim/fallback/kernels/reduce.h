/* Reductions over threads and blocks, in an order that depends on the shapes alone. */
#pragma once

#include "fallback/kernels/walk.h"

template <class State> struct team_states {
    State of[CG_THREADS];
};

/* Leaves the whole team's state with its member 0. */
template <class State>
DEVICE void merge_team(State &state, int member, int members, int member_stride)
{
    State *own = &shared<team_states<State>>().of[thread_index()];
    for (int half = members / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half)
            *own = state;
        barrier();
        if (member < half)
            state.merge(own[(ptrdiff_t)half * member_stride]);
    }
}

/* A State starts as `{}`, and has these methods:
 *     add(params, offsets)      takes one element
 *     merge(other)              takes another state
 *     finish(params, offsets)   writes the item's result */
template <class State, class Params> DEVICE void reduce(const Params &p)
{
    static_assert(sizeof(State) <= CG_PARTIAL_BYTES, "the host reserves too little");
    const cg_reduction &r = p.reduction;
    int members = 1 << r.team_shift, teams = CG_THREADS >> r.team_shift, thread = thread_index();
    int member = r.team_is_near ? thread & (members - 1) : thread / teams;
    int team = r.team_is_near ? thread >> r.team_shift : thread & (teams - 1);
    uint32_t part = block_index() % r.parts;
    int64_t item = (int64_t)(block_index() / r.parts) * teams + team;
    bool exists = item < r.kept.count;

    State state{};
    offsets at = locate(r.kept, exists ? item : 0);
    if (exists && r.merging) {
        for (int64_t index = member; index < r.part_size; index += members)
            state.merge(element<State>(r.partials, item * r.part_size + index));
    } else if (exists) {
        int64_t end = lesser(r.reduced.count, (part + 1) * r.part_size);
        for (int64_t index = part * r.part_size + member; index < end; index += members)
            state.add(p, locate(r.reduced, index, at));
    }
    merge_team(state, member, members, r.team_is_near ? 1 : teams);
    if (!exists || member)
        return;
    if (r.parts > 1)
        element<State>(r.partials, item * r.parts + part) = state;
    else
        state.finish(p, at);
}

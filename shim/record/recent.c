#include "record/recent.h"

CG_THREAD_LOCAL struct cg_recent_ring cg_recent;

int cg_calls_in(const struct cg_recent_ring *ring, struct cg_recent_call calls[CG_RECENT_CALLS])
{
    int count = ring->count < CG_RECENT_CALLS ? (int)ring->count : CG_RECENT_CALLS;
    for (int i = 0; i < count; i++)
        calls[i] = ring->calls[(ring->count - count + i) % CG_RECENT_CALLS];
    return count;
}

int cg_recent_calls(struct cg_recent_call calls[CG_RECENT_CALLS])
{
    return cg_calls_in(&cg_recent, calls);
}

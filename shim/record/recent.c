#include "record/recent.h"

CG_THREAD_LOCAL struct cg_recent_ring cg_recent;

int cg_recent_calls(struct cg_recent_call calls[CG_RECENT_CALLS])
{
    int count = cg_recent.count < CG_RECENT_CALLS ? (int)cg_recent.count : CG_RECENT_CALLS;
    for (int i = 0; i < count; i++)
        calls[i] = cg_recent.calls[(cg_recent.count - count + i) % CG_RECENT_CALLS];
    return count;
}

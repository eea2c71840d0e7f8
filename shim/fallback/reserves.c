#include "fallback/reserves.h"

#include <stdatomic.h>

#define SLOTS 8192
#define SIDE_SHIFT 62

/* Nothing tells when a reserve is freed, so newer ones push out older ones. */
static _Atomic cg_word slots[SLOTS]; /* An address, with its side in the top bits. */
static atomic_uint sides_seen[CG_OPERATIONS];

static cg_word reserve_of(const struct cg_task *task)
{
    int mode = cg_place_of(task->function, "fwdMode");
    bool infers = mode >= 0 && task->words[mode] == 0;
    return !infers && cg_word_of(task, "reserveSpaceSize*") ? cg_word_of(task, "reserveSpace") : 0;
}

static _Atomic cg_word *slot_of(cg_word reserve)
{
    return &slots[cg_mix(1, reserve) % SLOTS];
}

enum cg_side cg_side_required(const struct cg_task *task, enum cg_operation operation)
{
    cg_word reserve = reserve_of(task);
    if (!reserve || !cg_is_named(task, "*Backward*"))
        return CG_EITHER_SIDE;
    /* While only one side has filled any, a reserve may as well have been copied elsewhere. */
    unsigned seen = sides_seen[operation];
    if (!(seen & 1U << CG_OUR_SIDE))
        return CG_CUDNN_SIDE;
    if (!(seen & 1U << CG_CUDNN_SIDE))
        return CG_OUR_SIDE;
    cg_word known = *slot_of(reserve), side = known >> SIDE_SHIFT;
    return known == (reserve | side << SIDE_SHIFT) ? (enum cg_side)side : CG_UNKNOWN_SIDE;
}

void cg_note_side(const struct cg_task *task, enum cg_operation operation, enum cg_side side)
{
    cg_word reserve = reserve_of(task);
    if (!reserve || cg_is_named(task, "*Backward*"))
        return;
    *slot_of(reserve) = reserve | (cg_word)side << SIDE_SHIFT;
    atomic_fetch_or(&sides_seen[operation], 1U << side);
}

/* Groups a run's processes by finding, and puts a cause ahead of what may only follow from it. */
#include "heap.h"
#include "merge.h"

#include <math.h>

static int by_finding(const void *a, const void *b)
{
    const struct cg_sighting *x = *(const struct cg_sighting *const *)a,
                             *y = *(const struct cg_sighting *const *)b;
    int order = CG_ORDER(x->key, y->key);
    order = order ? order : CG_ORDER(x->time, y->time);
    order = order ? order : CG_ORDER(x->from->origin.rank, y->from->origin.rank);
    return order ? order : strcmp(x->from->path, y->from->path);
}

/* A rank that ends leaves the others hanging, and a hang ends in timeouts: only time can tell. */
static enum cg_standing tier_of(const struct cg_group *group)
{
    return group->standing == CG_HUNG ? CG_ENDED : group->standing;
}

static int by_blame(const void *a, const void *b)
{
    const struct cg_group *x = a, *y = b;
    int order = CG_ORDER(tier_of(x), tier_of(y));
    /* A process that was killed after an error may have got over it. */
    order = order || x->standing != CG_FAILED ? order : CG_ORDER(y->weighty, x->weighty);
    order = order ? order : CG_ORDER(x->position, y->position);
    order = order ? order : CG_ORDER(y->weighty, x->weighty);
    order = order ? order : CG_ORDER(x->members.count, y->members.count);
    order = order ? order : CG_ORDER(x->first->from->origin.rank, y->first->from->origin.rank);
    return order ? order : CG_ORDER(x->first->key, y->first->key);
}

/* Most ranks are killed with no word of how they fared, so one that is known to have gone on after
 * an error speaks for them, unless another ended over it. */
static void weigh(struct cg_group *group, const struct cg_sighting **sightings)
{
    bool survived = false, fatal = false;
    group->first = *sightings;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct cg_sighting *it = sightings[i];
        survived |= it->standing == CG_SURVIVED;
        fatal |= it->fatal;
        group->weighty |= it->weighty;
        group->varies |= !cg_equal(it->summary, (*sightings)->summary) ||
                         !cg_equal(it->place, (*sightings)->place);
        if (it->standing < group->first->standing)
            group->first = it;
    }
    group->standing = survived && !fatal ? CG_SURVIVED : group->first->standing;
    group->position = group->first->time;
}

/* Which watchdog fires first is chance. Those with a kernel of their own unfinished, and then the
 * few in another call than the rest, are the ones to look at. So all hangs get one time. */
static void level_hangs(struct cg_groups *groups)
{
    double earliest = INFINITY;
    for (struct cg_group *it = groups->list; it < groups->list + groups->count; it++)
        if (it->standing == CG_HUNG && it->position < earliest)
            earliest = it->position;
    for (struct cg_group *it = groups->list; it < groups->list + groups->count; it++)
        if (it->standing == CG_HUNG)
            it->position = earliest;
}

struct cg_groups cg_find_groups(const struct cg_run *run)
{
    size_t total = 0, count = 0;
    for (size_t i = 0; i < run->members.count; i++)
        total += run->members.list[i]->count;
    const struct cg_sighting **sightings = CG_NEW(const struct cg_sighting *, total);
    for (size_t i = 0; i < run->members.count; i++)
        for (size_t k = 0; k < run->members.list[i]->count; k++)
            sightings[count++] = &run->members.list[i]->sightings[k];
    qsort(sightings, count, sizeof(const struct cg_sighting *), by_finding);

    struct cg_groups groups = {.list = CG_NEW(struct cg_group, count),
                               .members = CG_NEW(const struct cg_digest *, count)};
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && sightings[end]->key == sightings[start]->key; end++)
            groups.members[end] = sightings[end]->from;
        struct cg_group *group = &groups.list[groups.count++];
        group->members = (struct cg_members){groups.members + start, end - start};
        weigh(group, sightings + start);
    }
    free(sightings);
    level_hangs(&groups);
    qsort(groups.list, groups.count, sizeof *groups.list, by_blame);
    return groups;
}

void cg_free_groups(struct cg_groups *groups)
{
    free(groups->list);
    free(groups->members);
}

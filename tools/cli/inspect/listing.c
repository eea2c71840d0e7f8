#include "listing.h"

/* The largest libraries have some thousands. */
#define MOST_MODULES 1000000

void cg_refuse(struct cg_listing *listing, const char *format, ...)
{
    if (*listing->problem)
        return;
    struct cg_buffer problem = CG_FIXED(listing->problem);
    va_list arguments;
    va_start(arguments, format);
    cg_vaddf(&problem, format, arguments);
    va_end(arguments);
}

static int order_of(const struct cg_target *target)
{
    return (target->arch * 256 + target->suffix) * 2 + target->ptx;
}

static void count_target(struct cg_listing *listing, const struct cg_target *target)
{
    struct cg_tally *it = listing->targets, *end = it + listing->target_count;
    while (it < end && order_of(&it->target) < order_of(target))
        it++;
    bool is_new = it == end || order_of(&it->target) != order_of(target);
    if (!target->arch || (is_new && listing->target_count == CG_MOST_TARGETS)) {
        cg_refuse(listing, "it is damaged: module %d is for no known kind of GPU",
                  listing->modules);
        return;
    }
    if (is_new) {
        memmove(it + 1, it, (size_t)(end - it) * sizeof *it);
        *it = (struct cg_tally){.target = *target};
        listing->target_count++;
    }
    it->modules += it->last_module != listing->modules;
    it->last_module = listing->modules;
}

void cg_list_module(struct cg_listing *listing, const char *targets, bool empty)
{
    if (++listing->modules > MOST_MODULES)
        cg_refuse(listing, "it is larger than any library, with over %d modules", MOST_MODULES);
    listing->link_time_only += !*targets;
    listing->empty += empty;
    struct cg_target target;
    for (const char *rest = targets; cg_next_target(&rest, &target);)
        count_target(listing, &target);
    if (*targets && !empty)
        cg_cover(&listing->coverage, targets, 1, (struct cg_host){.arch = listing->gpu});
}

enum cg_verdict cg_verdict_of(const struct cg_listing *listing)
{
    const struct cg_coverage *it = &listing->coverage;
    if (!it->modules)
        return CG_NOTHING_TO_RUN;
    if (it->native + it->compiled == it->modules)
        return it->compiled ? CG_RUNS_BY_JIT : CG_RUNS_NATIVELY;
    return it->native + it->compiled ? CG_RUNS_IN_PART : CG_RUNS_NOT_AT_ALL;
}

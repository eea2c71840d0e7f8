#include "intercept/held.h"

#include "intercept/ledger.h"
#include "intercept/watch.h"
#include "loader/objects.h"
#include "support/lock.h"
#include "support/pages.h"

#define MOST_HELD 8

struct holding {
    unsigned long sequence; /* Zero if the place is free. */
    uint64_t key;
    struct cg_held held;
    const struct cg_function *superseded_by;
    bool kin_was_loaded;
    struct cg_report report;
};

static struct cg_lock lock;
static struct holding holdings[MOST_HELD];

bool cg_held_renew(uint64_t key, const struct cg_call *call, int status)
{
    if (!cg_lock(&lock))
        return true;
    struct holding *it = holdings;
    while (it < holdings + MOST_HELD && (!it->sequence || it->key != key))
        it++;
    bool known = it < holdings + MOST_HELD;
    if (known) {
        it->sequence = cg_ledger_tick();
        it->held.time = cg_now();
        if (call)
            cg_report_call(&it->report, call, &(cg_word){(cg_word)status});
    }
    cg_unlock(&lock);
    return known;
}

static bool kin_is_loaded(const struct cg_held *held)
{
    char stem[CG_NAME];
    struct cg_object unused;
    cg_copy_part(stem, sizeof stem, held->subject, strcspn(held->subject, "."));
    return held->kind == CG_LOAD_FAILED && cg_object_named(stem, &unused);
}

/* Programs try one name after another, or find the file themselves and try again. */
static bool was_loaded_after_all(const struct holding *it)
{
    struct cg_object unused;
    return it->held.kind == CG_LOAD_FAILED &&
           (it->kin_was_loaded ? it->report.finding.code == CG_WRONG_MAJOR &&
                                     cg_object_with_prefix(it->held.subject, &unused)
                               : kin_is_loaded(&it->held));
}

/* After "libcudnn.so.9" programs try "libcudnn.so", but it is the first that they need. */
static struct holding *more_exact_than(const struct cg_held *held)
{
    for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
        if (it->sequence && held->kind == CG_LOAD_FAILED &&
            cg_starts(it->held.subject, held->subject) &&
            it->held.subject[strlen(held->subject)] == '.')
            return it;
    return NULL;
}

void cg_hold(uint64_t key, const struct cg_held *held, const struct cg_function *superseded_by,
             const struct cg_report *report)
{
    bool kin_was_loaded = kin_is_loaded(held);
    if (!cg_lock(&lock))
        return;
    struct holding *place = more_exact_than(held);
    if (place) {
        place->held.time = held->time;
    } else {
        place = holdings;
        for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
            if (it->sequence < place->sequence)
                place = it;
        place->key = key;
        place->held = *held;
        place->superseded_by = superseded_by;
        place->kin_was_loaded = kin_was_loaded;
        place->report = *report;
    }
    place->sequence = cg_ledger_tick();
    if (superseded_by)
        atomic_fetch_or(&cg_attention[cg_function_index(superseded_by)], CG_ATTEND_HELD);
    cg_unlock(&lock);
}

void cg_held_supersede(const struct cg_function *function)
{
    if (!cg_lock(&lock))
        return;
    for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
        if (it->superseded_by == function)
            it->sequence = 0;
    atomic_fetch_and(&cg_attention[cg_function_index(function)], ~CG_ATTEND_HELD);
    cg_unlock(&lock);
}

/* Removes the newest or the oldest holding that still stands. */
static bool take(struct holding *taken, bool newest)
{
    do {
        if (!cg_lock(&lock))
            return false;
        struct holding *found = NULL;
        for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
            if (it->sequence && (!found || (it->sequence > found->sequence) == newest))
                found = it;
        if (found) {
            *taken = *found;
            found->sequence = 0;
        }
        cg_unlock(&lock);
        if (!found)
            return false;
    } while (was_loaded_after_all(taken));
    return true;
}

int cg_held_release(void)
{
    struct holding *taken = cg_pages(sizeof *taken);
    int printed = 0;
    for (int i = 0; taken && i < MOST_HELD && take(taken, false); i++)
        printed += cg_ledger_print(taken->key, &taken->report);
    if (taken)
        cg_free_pages(taken, sizeof *taken);
    return printed;
}

/* The newest failure that is a cause, or else the newest that may be. An error that came up later
 * is a better explanation than any of them. */
void cg_held_print_best_fit(const struct cg_ending *ending)
{
    unsigned long last_error = cg_ledger_last_error();
    struct holding *pair = cg_ledger_is_empty() ? NULL : cg_pages(2 * sizeof *pair);
    if (!pair)
        return;
    struct holding *best = &pair[0], *next = &pair[1];
    enum cg_fit best_fit = CG_FIT_NONE;
    for (int i = 0; i < MOST_HELD && take(next, true) && next->sequence > last_error; i++) {
        enum cg_fit fit = cg_fits_ending(&next->held, ending);
        if (fit > best_fit) {
            *best = *next;
            best_fit = fit;
        }
    }
    if (best_fit == CG_FIT_CAUSE || (best_fit == CG_FIT_POSSIBLE && !last_error)) {
        cg_tie_to_ending(&best->report.finding, best_fit, ending);
        cg_ledger_print(best->key, &best->report);
    }
    cg_free_pages(pair, 2 * sizeof *pair);
}

void cg_held_after_fork(void)
{
    for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
        if (it->sequence)
            it->sequence = 0;
    cg_unlock(&lock);
}

#include "intercept/ledger.h"

#include "intercept/watch.h"
#include "loader/objects.h"
#include "report/log.h"
#include "support/lock.h"
#include "support/pages.h"

#define MOST_SHOWN 100
#define MOST_KEYS 512
#define MOST_HELD 8

struct shown {
    struct cg_headline headline;
    bool of_machine; /* The same wherever in the program it comes up. */
    unsigned long count;
};

struct holding {
    unsigned long sequence; /* Zero if the place is free. */
    uint64_t key;
    struct cg_held held;
    const struct cg_function *superseded_by;
    bool kin_was_loaded;
    struct cg_report report;
};

static struct cg_lock lock;
static struct shown shown[MOST_SHOWN];
static struct {
    uint64_t key;
    struct shown *shown; /* NULL if it came after the last that we show. */
} keys[MOST_KEYS];
static struct holding holdings[MOST_HELD];
static struct cg_report last;

static struct totals {
    unsigned shown, keys;
    unsigned long sequence; /* Orders all failures. */
    unsigned long error_sequence;
    const struct shown *error; /* The one to repeat at the end. */
    bool muted;
} totals;

static void count(struct shown *entry)
{
    if (!entry)
        return;
    entry->count++;
    totals.sequence++;
    if (entry->headline.severity != CG_ERROR)
        return;
    totals.error_sequence = totals.sequence;
    /* What follows a fault of the machine, or has no explanation, is likely a consequence. */
    const struct shown *old = totals.error;
    if (!old || entry->of_machine || (!old->of_machine && entry->headline.code != CG_UNEXPLAINED))
        totals.error = entry;
}

static bool recur_locked(uint64_t key, const struct cg_call *call, int status)
{
    for (unsigned i = 0; i < totals.keys && i < MOST_KEYS; i++) {
        if (keys[i].key == key) {
            count(keys[i].shown);
            return true;
        }
    }
    for (struct holding *it = holdings; it < holdings + MOST_HELD; it++) {
        if (!it->sequence || it->key != key)
            continue;
        it->sequence = ++totals.sequence;
        it->held.time = cg_now();
        if (call)
            cg_report_call(&it->report, call, &(cg_word){(cg_word)status});
        return true;
    }
    return false;
}

bool cg_ledger_recur(uint64_t key, const struct cg_call *call, int status)
{
    if (!cg_lock(&lock))
        return true;
    bool known = recur_locked(key, call, status);
    cg_unlock(&lock);
    return known;
}

static struct shown *twin_of(const struct cg_finding *finding)
{
    for (struct shown *it = shown; it < shown + totals.shown; it++)
        if (it->of_machine && it->headline.severity == finding->severity &&
            cg_equal(it->headline.summary, finding->summary))
            return it;
    return NULL;
}

enum verdict { SEEN_BEFORE, NEW, FIRST_MUTED };

static enum verdict enter(uint64_t key, const struct cg_report *report)
{
    const struct cg_finding *finding = &report->finding;
    /* Another thread may have got here first. */
    if (recur_locked(key, NULL, 0))
        return SEEN_BEFORE;
    enum verdict verdict = SEEN_BEFORE;
    struct shown *entry = twin_of(finding);
    if (!entry && totals.shown < MOST_SHOWN) {
        entry = &shown[totals.shown++];
        *entry = (struct shown){cg_headline_of(finding),
                                !finding->rule && finding->code != CG_UNEXPLAINED, 0};
        verdict = NEW;
    } else if (!entry && !totals.muted) {
        totals.muted = true;
        verdict = FIRST_MUTED;
    }
    count(entry);
    keys[totals.keys % MOST_KEYS].key = key;
    keys[totals.keys++ % MOST_KEYS].shown = entry;
    last = *report;
    return verdict;
}

static bool print(uint64_t key, const struct cg_report *report)
{
    if (!cg_lock(&lock))
        return false;
    enum verdict verdict = enter(key, report);
    cg_unlock(&lock);
    if (verdict == FIRST_MUTED)
        cg_log_warn("too many different findings: no more are shown");
    char *storage = verdict == NEW ? cg_pages(CG_LONGEST_REPORT) : NULL;
    if (storage) {
        struct cg_buffer entry = cg_buffer_on(storage, CG_LONGEST_REPORT, false);
        cg_add_report(&entry, report, cg_log_format());
        cg_log_write(&entry, true);
        cg_free_pages(storage, CG_LONGEST_REPORT);
    }
    return verdict == NEW;
}

void cg_ledger_print(uint64_t key, const struct cg_report *report)
{
    print(key, report);
}

static void stem_of(char stem[CG_NAME], const struct cg_held *held)
{
    cg_copy_part(stem, CG_NAME, held->subject, strcspn(held->subject, "."));
}

static bool kin_is_loaded(const struct cg_held *held)
{
    char stem[CG_NAME];
    struct cg_object unused;
    stem_of(stem, held);
    return held->kind == CG_LOAD_FAILED && cg_object_named(stem, &unused);
}

static bool has_name(const struct cg_object *object, void *name)
{
    return cg_starts(cg_base_name(object->path), name);
}

/* Programs try one name after another, or find the file themselves and try again. */
static bool was_loaded_after_all(const struct holding *it)
{
    return it->held.kind == CG_LOAD_FAILED &&
           (it->kin_was_loaded ? it->report.finding.code == CG_WRONG_MAJOR &&
                                     cg_each_object(has_name, (void *)it->held.subject)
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

void cg_ledger_hold(uint64_t key, const struct cg_held *held,
                    const struct cg_function *superseded_by, const struct cg_report *report)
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
    place->sequence = ++totals.sequence;
    if (superseded_by)
        atomic_fetch_or(&cg_attention[cg_function_index(superseded_by)], CG_ATTEND_HELD);
    cg_unlock(&lock);
}

void cg_ledger_supersede(const struct cg_function *function)
{
    if (!cg_lock(&lock))
        return;
    for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
        if (it->superseded_by == function)
            it->sequence = 0;
    atomic_fetch_and(&cg_attention[cg_function_index(function)], ~CG_ATTEND_HELD);
    cg_unlock(&lock);
}

/* Moves the newest or the oldest holding that still stands out of the ledger. */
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

int cg_ledger_release(void)
{
    struct holding *taken = cg_pages(sizeof *taken);
    int printed = 0;
    for (int i = 0; taken && i < MOST_HELD && take(taken, false); i++)
        printed += print(taken->key, &taken->report);
    if (taken)
        cg_free_pages(taken, sizeof *taken);
    return printed;
}

bool cg_ledger_is_empty(void)
{
    return totals.sequence == 0;
}

bool cg_ledger_last(struct cg_report *report)
{
    if (!cg_lock(&lock))
        return false;
    bool any = totals.keys > 0;
    *report = last;
    cg_unlock(&lock);
    return any;
}

/* The newest failure that is a cause, or else the newest that may be. An error that came up later
 * is a better explanation than any of them. */
static void print_best_fit(const struct cg_ending *ending)
{
    struct holding *pair = cg_pages(2 * sizeof *pair);
    if (!pair)
        return;
    struct holding *best = &pair[0], *next = &pair[1];
    enum cg_fit best_fit = CG_FIT_NONE;
    for (int i = 0; i < MOST_HELD && take(next, true) && next->sequence > totals.error_sequence;
         i++) {
        enum cg_fit fit = cg_fits_ending(&next->held, ending);
        if (fit > best_fit) {
            *best = *next;
            best_fit = fit;
        }
    }
    if (best_fit == CG_FIT_CAUSE || (best_fit == CG_FIT_POSSIBLE && !totals.error)) {
        cg_tie_to_ending(&best->report.finding, best_fit, ending);
        print(best->key, &best->report);
    }
    cg_free_pages(pair, 2 * sizeof *pair);
}

void cg_ledger_close(const struct cg_ending *ending)
{
    if (cg_ledger_is_empty())
        return;
    if (ending)
        print_best_fit(ending);
    char storage[8 * sizeof(struct cg_headline)];
    struct cg_format format = cg_log_format();
    for (const struct shown *it = shown; it < shown + totals.shown; it++) {
        struct cg_buffer line = CG_FIXED(storage);
        cg_add_repeat_count(&line, &it->headline, it->count, format);
        if (it->count > 1)
            cg_log_write(&line, true);
    }
    /* A framework's traceback buries the finding; a file of our own has none. */
    if (ending && totals.error && !format.json && cg_log_is_stderr()) {
        struct cg_buffer line = CG_FIXED(storage);
        cg_add_headline(&line, &totals.error->headline, format);
        cg_log_write(&line, true);
    }
}

void cg_ledger_after_fork(void)
{
    if (!cg_ledger_is_empty())
        for (struct holding *it = holdings; it < holdings + MOST_HELD; it++)
            it->sequence = 0;
    totals = (struct totals){0};
    cg_unlock(&lock);
}

#include "intercept/ledger.h"

#include "report/log.h"
#include "support/lock.h"
#include "support/pages.h"

#define MOST_SHOWN 100
#define MOST_KEYS 512

struct shown {
    struct cg_headline headline;
    bool of_machine; /* The same wherever in the program it comes up. */
    unsigned long count;
};

static struct cg_lock lock;
static struct shown shown[MOST_SHOWN];
static struct {
    uint64_t key;
    struct shown *shown; /* NULL if it came after the last that we show. */
} keys[MOST_KEYS];
static struct cg_report last;

static struct totals {
    unsigned shown, keys;
    unsigned long error_sequence;
    const struct shown *error; /* The one to repeat at the end. */
    bool muted;
} totals;

static atomic_ulong ticks;

unsigned long cg_ledger_tick(void)
{
    return ++ticks;
}

unsigned long cg_ledger_last_error(void)
{
    return totals.error_sequence;
}

static void count(struct shown *entry)
{
    if (!entry)
        return;
    entry->count++;
    unsigned long now = cg_ledger_tick();
    if (entry->headline.severity != CG_ERROR)
        return;
    totals.error_sequence = now;
    /* What follows a fault of the machine, or has no explanation, is likely a consequence. */
    const struct shown *old = totals.error;
    if (!old || entry->of_machine || (!old->of_machine && entry->headline.code != CG_UNEXPLAINED))
        totals.error = entry;
}

static bool recur_locked(uint64_t key)
{
    for (unsigned i = 0; i < totals.keys && i < MOST_KEYS; i++) {
        if (keys[i].key == key) {
            count(keys[i].shown);
            return true;
        }
    }
    return false;
}

bool cg_ledger_recur(uint64_t key)
{
    if (!cg_lock(&lock))
        return true;
    bool known = recur_locked(key);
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
    if (recur_locked(key))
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

bool cg_ledger_print(uint64_t key, const struct cg_report *report)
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

bool cg_ledger_is_empty(void)
{
    return ticks == 0;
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

void cg_ledger_close(bool badly)
{
    if (cg_ledger_is_empty())
        return;
    char storage[8 * sizeof(struct cg_headline)];
    struct cg_format format = cg_log_format();
    for (const struct shown *it = shown; it < shown + totals.shown; it++) {
        struct cg_buffer line = CG_FIXED(storage);
        cg_add_repeat_count(&line, &it->headline, it->count, format);
        if (it->count > 1)
            cg_log_write(&line, true);
    }
    /* A framework's traceback buries the finding; a file of our own has none. */
    if (badly && totals.error && !format.json && cg_log_is_stderr()) {
        struct cg_buffer line = CG_FIXED(storage);
        cg_add_headline(&line, &totals.error->headline, format);
        cg_log_write(&line, true);
    }
}

void cg_ledger_after_fork(void)
{
    totals = (struct totals){0};
    ticks = 0;
    cg_unlock(&lock);
}

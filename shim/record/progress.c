#include "record/progress.h"

#define WAYS 8
#define DEVICES 64
/* Streams and events have half each, so that a flood of events pushes out no stream. */
#define HALF (CG_MARKS / 2)

#define LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

_Atomic int64_t cg_watch_clock = 1;
static struct cg_mark marks[CG_MARKS];
static _Atomic uint64_t device_reached[DEVICES];
static _Atomic int64_t oldest_finished = INT64_MAX;

static struct cg_mark *set_of(struct cg_mark *table, cg_word key)
{
    return table + cg_mix(0, key) % (HALF / WAYS) * WAYS;
}

static struct cg_mark *find(struct cg_mark *set, cg_word key)
{
    for (struct cg_mark *it = set; it < set + WAYS; it++)
        if (LOAD(it->key) == key)
            return it;
    return NULL;
}

void cg_forget_polls(struct cg_mark *mark)
{
    STORE(mark->polls, 0);
    STORE(mark->patience.began, 0);
    STORE(mark->overdue, false);
}

CG_COLD static struct cg_mark *replace(struct cg_mark *set, cg_word key, cg_word stream)
{
    struct cg_mark *mark = set;
    for (struct cg_mark *it = set; it < set + WAYS; it++)
        mark = LOAD(it->used) < LOAD(mark->used) ? it : mark;
    STORE(mark->key, key);
    STORE(mark->stream, stream);
    STORE(mark->device, cg_current_device());
    STORE(mark->submitted, 0);
    STORE(mark->reached, 0);
    STORE(mark->launches, 0);
    STORE(mark->first.rest, 0);
    for (size_t i = 0; i < CG_LAUNCHES_IN_MARK; i++)
        STORE(mark->last[i].rest, 0);
    cg_forget_polls(mark);
    return mark;
}

static struct cg_mark *mark_of(struct cg_mark *table, cg_word key, cg_word stream)
{
    struct cg_mark *set = set_of(table, key), *mark = find(set, key);
    mark = mark ? mark : replace(set, key, stream);
    STORE(mark->used, LOAD(cg_watch_clock));
    return mark;
}

struct cg_mark *cg_stream_mark(cg_word stream)
{
    return mark_of(marks, cg_stream_key(stream), stream);
}

struct cg_mark *cg_event_mark(cg_word event)
{
    return mark_of(marks + HALF, event, 0);
}

struct cg_mark *cg_mark_at(size_t index)
{
    return LOAD(marks[index].key) ? &marks[index] : NULL;
}

void cg_mark_work(struct cg_mark *stream)
{
    if (!LOAD(stream->submitted))
        STORE(stream->submitted, LOAD(cg_watch_clock));
    /* A stream that is fed is never ready, however fast it goes. */
    if (LOAD(stream->polls))
        cg_forget_polls(stream);
}

const struct cg_noted_launch *cg_last_launch(const struct cg_mark *stream, uint64_t age)
{
    return &stream->last[(LOAD(stream->launches) - 1 - age) % CG_LAUNCHES_IN_MARK];
}

bool cg_is_unfinished(const struct cg_mark *stream, const struct cg_noted_launch *launch)
{
    uint64_t count = LOAD(launch->rest) >> 16;
    unsigned device = (unsigned)LOAD(stream->device);
    return count > LOAD(stream->reached) &&
           (device >= DEVICES || count > LOAD(device_reached[device]));
}

void cg_mark_launch(struct cg_mark *stream, const struct cg_function *function, cg_word kernel)
{
    uint64_t rest = LOAD(cg_launch_count) << 16 | cg_function_index(function);
    uint64_t launches = LOAD(stream->launches);
    if (!cg_is_unfinished(stream, cg_last_launch(stream, 0))) {
        STORE(stream->first.kernel, kernel);
        STORE(stream->first.rest, rest);
    }
    STORE(stream->last[launches % CG_LAUNCHES_IN_MARK].kernel, kernel);
    STORE(stream->last[launches % CG_LAUNCHES_IN_MARK].rest, rest);
    STORE(stream->launches, launches + 1);
    STORE(stream->device, cg_current_device());
    cg_mark_work(stream);
}

void cg_mark_record(struct cg_mark *event, struct cg_mark *stream)
{
    STORE(event->stream, LOAD(stream->key));
    STORE(event->device, LOAD(stream->device));
    STORE(event->reached, LOAD(cg_launch_count));
    STORE(event->submitted, LOAD(cg_watch_clock));
    cg_forget_polls(event);
}

static bool raise_to(_Atomic uint64_t *reached, uint64_t count)
{
    bool news = count > LOAD(*reached);
    if (news)
        STORE(*reached, count);
    return news;
}

bool cg_mark_finish(struct cg_mark *mark, uint64_t count)
{
    bool is_event = mark >= marks + HALF;
    cg_word key = LOAD(mark->stream);
    struct cg_mark *stream = !is_event ? mark : key ? find(set_of(marks, key), key) : NULL;
    if (stream)
        raise_to(&stream->reached, is_event ? LOAD(mark->reached) : count);
    cg_forget_polls(mark);
    int64_t submitted = LOAD(mark->submitted);
    STORE(mark->submitted, 0);
    for (int64_t oldest = LOAD(oldest_finished); submitted && submitted < oldest;)
        if (atomic_compare_exchange_weak(&oldest_finished, &oldest, submitted))
            break;
    return submitted;
}

bool cg_mark_device_finish(uint64_t count)
{
    unsigned device = (unsigned)cg_current_device();
    return device < DEVICES && raise_to(&device_reached[device], count);
}

int64_t cg_take_finished(void)
{
    return atomic_exchange(&oldest_finished, INT64_MAX);
}

bool cg_read_launch(const struct cg_noted_launch *noted, struct cg_launch *launch)
{
    uint64_t rest = LOAD(noted->rest);
    *launch = (struct cg_launch){&cg_functions[(uint16_t)rest], LOAD(noted->kernel), 0};
    return rest;
}

bool cg_has_unfinished_launch(void)
{
    for (const struct cg_mark *it = marks; it < marks + HALF; it++)
        if (LOAD(it->key) && cg_is_unfinished(it, cg_last_launch(it, 0)))
            return true;
    return false;
}

void cg_progress_after_fork(void)
{
    for (struct cg_mark *it = marks; it < marks + CG_MARKS; it++)
        if (LOAD(it->key))
            STORE(it->key, 0);
}

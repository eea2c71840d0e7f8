#include "core/objects.h"
#include "cuda/stream.h"

#include <time.h>

enum { DISABLE_TIMING = 2, INTERPROCESS = 4, EXTERNAL = 1 };

struct event {
    struct context *context;
    unsigned flags;
    bool recorded;
    struct point point;
    struct capture_mark mark;
    double milliseconds;
};

static int check(const struct event *event)
{
    TRY(driver_ready());
    if (!object_find(OBJECT_EVENT, event))
        return ERROR_INVALID_HANDLE;
    return event->context->sticky ? context_check(event->context) : 0;
}

int sim_cudaEventCreateWithFlags(struct event **event, unsigned flags)
{
    struct context *context;
    TRY(context_get(&context));
    if (!event || flags > 7 || (flags & INTERPROCESS && !(flags & DISABLE_TIMING)))
        return ERROR_INVALID_VALUE;
    *event = object_new(OBJECT_EVENT, NULL, sizeof **event);
    **event = (struct event){.context = context, .flags = flags};
    return 0;
}

int sim_cudaEventCreate(struct event **event)
{
    return sim_cudaEventCreateWithFlags(event, 0);
}

int sim_cudaEventDestroy(struct event *event)
{
    TRY(check(event));
    object_delete(OBJECT_EVENT, event);
    return 0;
}

int sim_cudaEventRecordWithFlags(struct event *event, void *handle, unsigned flags)
{
    struct stream *stream;
    TRY(check(event));
    TRY(stream_get(handle, &stream));
    /* CUDA Programming Guide, "Stream and Event Behavior". */
    if (stream->context != event->context)
        return ERROR_INVALID_HANDLE;
    TRY(capture_forbids_use(stream));
    /* An empty piece of work, which waits for whatever the stream must wait for. */
    if (stream->context->hung && !stream->capture)
        TRY(stream_submit(stream, &(struct work){.kind = WORK_NOTHING}));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    event->recorded = true;
    event->point = stream_end(stream);
    event->mark = flags & EXTERNAL ? (struct capture_mark){0} : capture_mark(stream);
    return 0;
}

int sim_cudaEventRecord(struct event *event, void *handle)
{
    return sim_cudaEventRecordWithFlags(event, handle, 0);
}

int sim_cudaEventQuery(const struct event *event)
{
    TRY(check(event));
    TRY(capture_forbids_event_wait(event->mark));
    return point_poll(event->context, event->point);
}

int sim_cudaEventSynchronize(const struct event *event)
{
    TRY(check(event));
    TRY(capture_forbids_event_wait(event->mark));
    return point_wait(event->context, event->point);
}

/* The time is the host's, between the two records. */
int sim_cudaEventElapsedTime(float *milliseconds, const struct event *start,
                             const struct event *end)
{
    TRY(check(start));
    TRY(check(end));
    if (!milliseconds)
        return ERROR_INVALID_VALUE;
    if (!start->recorded || !end->recorded || (start->flags | end->flags) & DISABLE_TIMING ||
        start->context != end->context)
        return ERROR_INVALID_HANDLE;
    TRY(point_poll(end->context, end->point));
    TRY(point_poll(start->context, start->point));
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return 0;
}

int sim_cudaStreamWaitEvent(void *handle, const struct event *event, unsigned flags)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    TRY(check(event));
    TRY(capture_forbids_use(stream));
    if (!event->recorded || (stream->capture && flags & EXTERNAL))
        return 0;
    if (event->mark.capture)
        return capture_join(stream, event->mark);
    /* Work that has ended is nothing for a capture to depend on. */
    if (stream->capture)
        return event->point.ticket > event->context->finished ? capture_join(stream, event->mark)
                                                              : 0;
    stream->end.never |= event->point.never;
    return stream_submit(stream, &(struct work){.kind = WORK_NOTHING});
}

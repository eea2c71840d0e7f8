/* The rules are those of the CUDA Programming Guide, "Creating a Graph Using Stream Capture", and
 * of cudaThreadExchangeStreamCaptureMode in cuda_runtime_api.h. */
#include "core/objects.h"
#include "cuda/stream.h"

#include <pthread.h>

enum mode { GLOBAL, THREAD_LOCAL, RELAXED };
enum status { NONE, ACTIVE, INVALIDATED };

struct capture {
    uint64_t id;
    enum mode mode;
    pthread_t thread;
    bool invalid;
    struct graph *graph;
    struct stream *origin, *streams;
    struct capture *next;
};

static struct capture *captures;
static _Thread_local enum mode thread_mode;

static int invalidate(struct capture *capture, int status)
{
    capture->invalid = true;
    return status;
}

int capture_forbids_unsafe_call(void)
{
    int status = 0;
    for (struct capture *it = captures; it && thread_mode != RELAXED; it = it->next) {
        bool own = pthread_equal(it->thread, pthread_self());
        if (own ? it->mode != RELAXED : it->mode == GLOBAL && thread_mode == GLOBAL)
            status = invalidate(it, ERROR_CAPTURE_UNSUPPORTED);
    }
    return status;
}

int capture_forbids_device_wait(const struct context *context)
{
    int status = 0;
    for (struct capture *it = captures; it; it = it->next)
        if (it->origin->context == context)
            status = invalidate(it, ERROR_CAPTURE_UNSUPPORTED);
    return status;
}

/* The capture that a use of the legacy stream would have to wait for. */
static struct capture *implied_capture(const struct stream *stream)
{
    for (struct capture *it = captures; it && stream->legacy; it = it->next)
        for (const struct stream *member = it->streams; member; member = member->next_captured)
            if (member->context == stream->context && !(member->flags & STREAM_NON_BLOCKING))
                return it;
    return NULL;
}

int capture_forbids_use(struct stream *stream)
{
    struct capture *implied = implied_capture(stream);
    if (implied)
        return invalidate(implied, ERROR_CAPTURE_IMPLICIT);
    return stream->capture && stream->capture->invalid ? ERROR_CAPTURE_INVALIDATED : 0;
}

int capture_forbids_stream_wait(struct stream *stream)
{
    if (stream->capture)
        return invalidate(stream->capture, ERROR_CAPTURE_UNSUPPORTED);
    TRY(capture_forbids_use(stream));
    return capture_forbids_unsafe_call();
}

static struct capture *capture_of(struct capture_mark mark)
{
    struct capture *it = captures;
    while (it && it->id != mark.capture)
        it = it->next;
    return it;
}

int capture_forbids_event_wait(struct capture_mark mark)
{
    struct capture *capture = capture_of(mark);
    if (capture)
        return invalidate(capture, ERROR_CAPTURED_EVENT);
    return mark.capture ? ERROR_INVALID_VALUE : capture_forbids_unsafe_call();
}

void capture_add(struct stream *stream, const struct work *work)
{
    graph_add(stream->capture->graph, work);
    stream->last_node = stream->capture->graph->count;
}

struct capture_mark capture_mark(const struct stream *stream)
{
    return (struct capture_mark){stream->capture ? stream->capture->id : 0, stream->last_node};
}

static void enlist(struct capture *capture, struct stream *stream)
{
    stream->capture = capture;
    stream->next_captured = capture->streams;
    stream->last_node = 0;
    capture->streams = stream;
}

int capture_join(struct stream *stream, struct capture_mark mark)
{
    struct capture *capture = capture_of(mark);
    if (!capture)
        return stream->capture ? invalidate(stream->capture, ERROR_CAPTURE_ISOLATION)
                               : ERROR_INVALID_VALUE;
    if (stream->legacy)
        return invalidate(capture, ERROR_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(stream->capture, invalidate(capture, ERROR_CAPTURE_MERGE));
    if (!stream->capture)
        enlist(capture, stream);
    for (struct stream *it = capture->streams; it; it = it->next_captured)
        if (it != stream && it->last_node == mark.node)
            it->last_node = 0;
    return 0;
}

/* Returns why the capture gives no graph, or 0. */
static int finish(struct capture *capture, struct graph **graph)
{
    int status = capture->invalid ? ERROR_CAPTURE_INVALIDATED : 0;
    for (struct stream *it = capture->streams; it; it = it->next_captured) {
        if (!status && it != capture->origin && it->last_node)
            status = ERROR_CAPTURE_UNJOINED;
        it->capture = NULL;
    }
    PUT(graph, status ? NULL : capture->graph);
    if (status || !graph) {
        graph_clear(capture->graph);
        object_delete(OBJECT_GRAPH, capture->graph);
    }
    struct capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    free(capture);
    return status;
}

void capture_forget(struct stream *stream)
{
    if (!stream->capture)
        return;
    if (stream == stream->capture->origin) {
        finish(stream->capture, NULL);
        return;
    }
    struct stream **link = &stream->capture->streams;
    while (*link != stream)
        link = &(*link)->next_captured;
    *link = stream->next_captured;
}

int sim_cudaStreamBeginCapture(void *handle, int mode)
{
    static uint64_t ids;
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    if (mode < GLOBAL || mode > RELAXED)
        return ERROR_INVALID_VALUE;
    if (stream->legacy)
        return ERROR_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return ERROR_ILLEGAL_STATE;
    struct capture *capture = zeroed(sizeof *capture);
    *capture = (struct capture){++ids, mode, pthread_self(), .origin = stream, .next = captures};
    capture->graph = object_new(OBJECT_GRAPH, NULL, sizeof *capture->graph);
    captures = capture;
    enlist(capture, stream);
    return 0;
}

int sim_cudaStreamEndCapture(void *handle, struct graph **graph)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    struct capture *capture = stream->capture;
    if (!capture)
        return ERROR_ILLEGAL_STATE;
    if (stream != capture->origin)
        return invalidate(capture, ERROR_CAPTURE_UNMATCHED);
    if (capture->mode != RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return invalidate(capture, ERROR_CAPTURE_WRONG_THREAD);
    return finish(capture, graph);
}

int sim_cudaStreamGetCaptureInfo(void *handle, int *status, uint64_t *id)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    if (!status)
        return ERROR_INVALID_VALUE;
    /* The question itself does the capture no harm. */
    if (implied_capture(stream))
        return ERROR_CAPTURE_IMPLICIT;
    *status = !stream->capture ? NONE : stream->capture->invalid ? INVALIDATED : ACTIVE;
    PUT(id, capture_mark(stream).capture);
    return 0;
}

int sim_cudaStreamIsCapturing(void *handle, int *status)
{
    return sim_cudaStreamGetCaptureInfo(handle, status, NULL);
}

/* A graph is a plain list here, so it has no dependencies to report. */
int sim_cudaStreamGetCaptureInfo_v2(void *handle, int *status, uint64_t *id, struct graph **graph,
                                    void **dependencies, size_t *count)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    PUT(graph, stream->capture ? stream->capture->graph : NULL);
    PUT(dependencies, NULL);
    PUT(count, 0);
    return sim_cudaStreamGetCaptureInfo(handle, status, id);
}

int sim_cudaStreamGetCaptureInfo_in13(void *handle, int *status, uint64_t *id, struct graph **graph,
                                      void **dependencies, void **edges, size_t *count)
{
    PUT(edges, NULL);
    return sim_cudaStreamGetCaptureInfo_v2(handle, status, id, graph, dependencies, count);
}

int sim_cudaThreadExchangeStreamCaptureMode(int *mode)
{
    TRY(driver_ready());
    if (!mode || *mode < GLOBAL || *mode > RELAXED)
        return ERROR_INVALID_VALUE;
    enum mode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return 0;
}

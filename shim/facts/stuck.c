#include "facts/stuck.h"

#include "facts/gather.h"
#include "facts/library.h"
#include "facts/work.h"
#include "loader/objects.h"
#include "record/progress.h"

static void list_kernels(struct cg_stream_work *work, const struct cg_mark *stream)
{
    struct cg_launch launch, previous = {0};
    work->finished = !cg_is_unfinished(stream, cg_last_launch(stream, 0));
    uint64_t age = 0;
    for (; age < CG_LAUNCHES_IN_MARK; age++, previous = launch) {
        const struct cg_noted_launch *noted = cg_last_launch(stream, age);
        if (!cg_read_launch(noted, &launch) || cg_is_unfinished(stream, noted) == work->finished)
            return;
        if (launch.function != previous.function || launch.kernel != previous.kernel) {
            if (work->count == CG_KERNELS_IN_STREAM)
                break;
            cg_name_launch(&work->kernels[work->count++], &launch, false);
        }
        work->kernels[work->count - 1].launches++;
        if (noted->rest == stream->first.rest && !work->finished)
            return;
    }
    work->more = !work->finished;
    struct cg_suspect oldest;
    if (cg_is_unfinished(stream, &stream->first) && cg_read_launch(&stream->first, &launch)) {
        cg_name_launch(&oldest, &launch, false);
        CG_COPY(work->oldest, oldest.name);
    }
}

/* The awaited stream, then those with unfinished work, then the rest. */
static void list_streams(struct cg_hang *hang, cg_word awaited)
{
    for (int turn = 0; turn < 3; turn++) {
        for (size_t i = 0; i < CG_MARKS; i++) {
            const struct cg_mark *it = cg_mark_at(i);
            if (!it || !it->launches)
                continue;
            if (turn != (it->key == awaited ? 0 : 2 - cg_is_unfinished(it, cg_last_launch(it, 0))))
                continue;
            if (hang->stream_count == CG_MOST_STREAMS) {
                hang->streams_left_out++;
                continue;
            }
            struct cg_stream_work *work = &hang->streams[hang->stream_count++];
            work->handle = it->stream;
            work->device = it->device;
            work->awaited = turn == 0;
            list_kernels(work, it);
        }
    }
}

static void name_frames(struct cg_hang *hang, const void *const *addresses, int depth)
{
    struct cg_stack one;
    for (int i = 0; i < depth && i < CG_FRAMES_IN_HANG; i++) {
        cg_name_caller(&one, addresses[i]);
        hang->frames[hang->frame_count++] = one.frames[0];
        if (cg_equal(one.frames[0].function, "main"))
            break;
    }
}

void cg_gather_hang(struct cg_facts *facts, cg_word awaited, const void *const *addresses,
                    int depth)
{
    struct cg_hang *hang = &facts->hang;
    struct cg_object object;
    list_streams(hang, awaited);
    name_frames(hang, addresses, depth);
    hang->nccl_loaded = cg_object_with_prefix("libnccl", &object);
    hang->nccl_comes_along = hang->nccl_loaded && cg_object_with_prefix("libtorch", &object);
    hang->p2p_disabled = cg_equal(cg_getenv_or("NCCL_P2P_DISABLE", ""), "1");
    cg_read_environment(facts);
    cg_gather_libraries(facts, &(struct cg_scene){0});
    /* By its file's name alone. That of WSL2 is libcuda.so.1.1. */
    char *release = facts->driver.release;
    if (cg_object_named("libcuda", &object))
        cg_name_suffix(release, sizeof facts->driver.release, object.path);
    if (strcspn(release, ".") < 3)
        *release = '\0';
}

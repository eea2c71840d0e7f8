/* Heuristics, engines, plans and their execution. The engines are our own invention. */
#include "core/objects.h"
#include "cudnn/backend.h"
#include "cudnn/release.h"
#include "cudnn/tensor.h"

#include <inttypes.h>
#include <stdio.h>

enum { FALLBACK_MODE = 2, HEURISTICS_MODES = 4 };
enum { NO_NOTE = -1, NONDETERMINISTIC = 4 };

/* By global index. Heuristics offer them from the last to the first. It is routine that the best
 * one does not build (pytorch/pytorch#121834). */
static const struct engine {
    bool is_fallback, builds;
    int64_t workspace;
    int note;
} engines[] = {
    {true, true, 0, NO_NOTE},        {false, true, 0, NONDETERMINISTIC}, {false, true, 0, NO_NOTE},
    {false, true, 1 << 20, NO_NOTE}, {false, false, 0, NO_NOTE},
};

/* cudnn-frontend's node/sdpa_support_surface.h. */
static int check_attention(const struct summary *graph)
{
    bool wide = cudnn_release() >= (options()->sm >= 90 ? RELEASE(9, 1, 0) : RELEASE(9, 5, 0));
    REFUSE_IF(options()->sm < 80 || cudnn_release() < RELEASE(8, 9, 0), NOT_SUPPORTED);
    REFUSE_IF(graph->query_type == FLOAT || graph->query_type == DOUBLE, NOT_SUPPORTED);
    REFUSE_IF(graph->has_odd_head || graph->largest_head > (wide ? 256 : 128), NOT_SUPPORTED);
    return 0;
}

static int check_builds(const struct descriptor *plan)
{
    const struct summary *graph = &plan->summary;
    for (int type = 0; type < 32; type++)
        REFUSE_IF(graph->types >> type & 1 && !gpu_has_type(type), NOT_SUPPORTED);
    if (graph->has_attention)
        TRY(check_attention(graph));
    /* cuDNN 8.9.7's release notes. */
    if (cudnn_release() < RELEASE(8, 9, 7))
        REFUSE_IF(graph->data_gradient_batch > 65535 && graph->is_strided, NOT_SUPPORTED);
    /* microsoft/onnxruntime#26274. */
    if (release_between(RELEASE(9, 8, 0), RELEASE(9, 10, 0)))
        REFUSE_IF(graph->is_padded_unevenly, NOT_SUPPORTED);
    if (options()->no_engines || !engines[plan->engine].builds)
        return refuse(NOT_SUPPORTED, "the engine does not support this graph");
    return 0;
}

static int check_pack(const struct descriptor *pack)
{
    const struct attribute *uids = attribute_find(pack, PACK_UIDS),
                           *pointers = attribute_find(pack, PACK_POINTERS);
    REFUSE_IF(!uids || !pointers || uids->count != pointers->count, BAD_PARAM);
    return 0;
}

int plan_finalize(struct descriptor *it)
{
    static const struct {
        int type, name;
    } required[] = {
        {OPERATION_GRAPH, GRAPH_OPERATIONS},
        {HEURISTICS, HEURISTICS_GRAPH},
        {HEURISTICS, HEURISTICS_MODE},
        {ENGINE, ENGINE_GRAPH},
        {ENGINE, ENGINE_INDEX},
        {ENGINE_CONFIG, CONFIG_ENGINE},
        {PLAN, PLAN_CONFIG},
    };
    /* Such as a configuration that the heuristics have filled. */
    if (it->finalized)
        return 0;
    for (size_t i = 0; i < COUNT(required); i++)
        if (it->type == required[i].type && !attribute_find(it, required[i].name))
            return refuse(BAD_PARAM, "a required attribute is not set");
    if (it->type == ENGINE)
        it->engine = attribute_number(it, ENGINE_INDEX, 0, 0);
    REFUSE_IF(it->engine < 0 || it->engine >= (int64_t)COUNT(engines), BAD_PARAM);
    REFUSE_IF(attribute_number(it, HEURISTICS_MODE, 0, 0) >= HEURISTICS_MODES, BAD_PARAM);
    return it->type == PLAN ? check_builds(it) : it->type == VARIANT_PACK ? check_pack(it) : 0;
}

/* The caller creates the descriptors of an answer, and the library fills them. */
static int answer_parts(const struct question *question, const struct descriptor *source, int type,
                        const int64_t *indices, int64_t count)
{
    REFUSE_IF(question->type != TYPE_DESCRIPTOR, BAD_PARAM);
    bool fills = question->values && question->room > 0;
    if (fills)
        count = MIN(count, question->room);
    for (int64_t i = 0; fills && i < count; i++) {
        struct descriptor *part = object_find(OBJECT_BACKEND, ((void **)question->values)[i]);
        REFUSE_IF(!part || part->type != type, BAD_PARAM);
        part->finalized = true;
        part->engine = indices[i];
        part->summary = source->summary;
    }
    PUT(question->count, count);
    return 0;
}

static int answer_heuristics(const struct question *question, const struct descriptor *heuristics)
{
    int64_t offered[COUNT(engines)] = {0}, count = 0;
    bool fallback = attribute_number(heuristics, HEURISTICS_MODE, 0, 0) == FALLBACK_MODE;
    for (int64_t i = COUNT(engines) - 1; i >= 0; i--)
        if (engines[i].is_fallback == fallback)
            offered[count++] = i;
    return answer_parts(question, heuristics, ENGINE_CONFIG, offered, count);
}

static int answer_json(const struct question *question, const struct descriptor *plan)
{
    char text[128];
    int length =
        snprintf(text, sizeof text,
                 "{\"engine\": {\"engineId\": %" PRId64 ", \"knobChoices\": {}}}", plan->engine);
    return answer(question, TYPE_CHAR, length + 1, text);
}

int plan_answer(const struct question *question, const struct descriptor *it)
{
    const struct engine *engine = &engines[it->engine];
    switch (question->name) {
    case HEURISTICS_RESULTS:
        return answer_heuristics(question, it);
    case PLAN_CONFIG:
        return answer_parts(question, it, ENGINE_CONFIG, &it->engine, 1);
    case CONFIG_ENGINE:
        return answer_parts(question, it, ENGINE, &it->engine, 1);
    case ENGINE_GRAPH:
    case HEURISTICS_GRAPH:
        return answer_parts(question, it, OPERATION_GRAPH, &it->engine, 1);
    case GRAPH_ENGINE_COUNT:
        return answer(question, TYPE_INT64, 1, &(int64_t){COUNT(engines)});
    case ENGINE_INDEX:
        return answer(question, TYPE_INT64, 1, &it->engine);
    case CONFIG_WORKSPACE:
    case PLAN_WORKSPACE:
        return answer(question, TYPE_INT64, 1, &engine->workspace);
    case CONFIG_SHARED_MEMORY:
        return answer(question, TYPE_INT32, 1, &(int32_t){0});
    case ENGINE_NUMERICAL_NOTES:
        return answer(question, TYPE_NUMERICAL_NOTE, engine->note != NO_NOTE, &engine->note);
    case PLAN_JSON:
        return answer_json(question, it);
    case CONFIG_INTERMEDIATES:
    case CONFIG_KNOBS:
    case ENGINE_BEHAVIOR_NOTES:
    case ENGINE_KNOBS:
    case ENGINE_LAYOUTS:
    case PLAN_COMPUTED_UIDS:
    case PLAN_RUN_ONLY_UIDS:
        return answer(question, question->type, 0, NULL);
    default:
        return answer_stored(question, it);
    }
}

static int find_finalized(const void *handle, int type, const struct descriptor **descriptor)
{
    *descriptor = object_find(OBJECT_BACKEND, handle);
    REFUSE_IF(!*descriptor || (*descriptor)->type != type, BAD_PARAM);
    REFUSE_IF(!(*descriptor)->finalized, BAD_PARAM_NOT_FINALIZED);
    return 0;
}

static const void *pointer_of(const struct descriptor *pack, int64_t uid)
{
    for (int64_t i = 0; i < attribute_find(pack, PACK_UIDS)->count; i++)
        if (attribute_number(pack, PACK_UIDS, i, 0) == uid)
            return (const void *)attribute_number(pack, PACK_POINTERS, i, 0);
    return NULL;
}

int sim_cudnnBackendExecute(const struct handle *handle, const void *plan_handle,
                            const void *pack_handle)
{
    enum { MISALIGNED_POINTER = 2003 };
    const struct descriptor *plan, *pack;
    TRY(handle_check(handle));
    TRY(find_finalized(plan_handle, PLAN, &plan));
    TRY(find_finalized(pack_handle, VARIANT_PACK, &pack));
    const void *workspace = (const void *)attribute_number(pack, PACK_WORKSPACE, 0, 0);
    REFUSE_IF(engines[plan->engine].workspace && !workspace, BAD_PARAM_NULL_POINTER);
    const void *on_device[MAX_OPERANDS + 1] = {engines[plan->engine].workspace ? workspace : NULL};
    for (int i = 0; i < plan->summary.operand_count; i++) {
        const struct operand *operand = &plan->summary.operands[i];
        const void *pointer = pointer_of(pack, operand->uid);
        REFUSE_IF(!pointer, BAD_PARAM_NULL_POINTER);
        if (operand->by_value)
            continue;
        REFUSE_IF((uintptr_t)pointer % (uintptr_t)MAX(operand->alignment, 1), MISALIGNED_POINTER);
        on_device[i + 1] = pointer;
    }
    return compute(handle, on_device, COUNT(on_device));
}

int sim_cudnnGetExecutionPlanWorkspaceSize(const struct handle *handle, const void *plan_handle,
                                           const void *pack UNUSED, size_t *size)
{
    const struct descriptor *plan;
    TRY(handle_check(handle));
    TRY(find_finalized(plan_handle, PLAN, &plan));
    REFUSE_IF(!size, BAD_PARAM);
    *size = (size_t)engines[plan->engine].workspace;
    return 0;
}

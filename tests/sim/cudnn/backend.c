#include "cudnn/backend.h"

#include "core/objects.h"
#include "sim_reals.h"

#define MOST_ELEMENTS (1 << 24)

static bool is_simulated(const struct descriptor *descriptor)
{
    static const int types[] = {ENGINE,          ENGINE_CONFIG, HEURISTICS,   PLAN,
                                OPERATION_GRAPH, VARIANT_PACK,  KERNEL_CACHE, DEVICE_PROPERTIES};
    for (size_t i = 0; descriptor && i < COUNT(types); i++)
        if (descriptor->type == types[i])
            return true;
    return false;
}

static size_t element_size(int type)
{
    if (type == TYPE_BOOLEAN || type == TYPE_CHAR)
        return 1;
    bool wide = type == TYPE_HANDLE || type == TYPE_INT64 || type == TYPE_DOUBLE ||
                type == TYPE_POINTER || type == TYPE_DESCRIPTOR;
    return type == TYPE_FRACTION ? 16 : wide ? 8 : 4;
}

const struct attribute *attribute_find(const struct descriptor *descriptor, int name)
{
    const struct attribute *it = descriptor->attributes;
    while (it && it->name != name)
        it = it->next;
    return it;
}

int64_t attribute_number(const struct descriptor *descriptor, int name, int64_t index,
                         int64_t otherwise)
{
    const struct attribute *it = attribute_find(descriptor, name);
    if (!it || index < 0 || index >= it->count)
        return otherwise;
    int64_t value = 0;
    size_t size = element_size(it->type);
    memcpy(&value, (const char *)it->values + (size_t)index * size, MIN(size, sizeof value));
    return value;
}

int answer(const struct question *question, int type, int64_t count, const void *values)
{
    REFUSE_IF(question->type != type, BAD_PARAM);
    bool fills = question->values && question->room > 0;
    if (fills)
        count = MIN(count, question->room);
    if (fills && count)
        memcpy(question->values, values, (size_t)count * element_size(type));
    PUT(question->count, count);
    return 0;
}

int answer_stored(const struct question *question, const struct descriptor *descriptor)
{
    const struct attribute *it = attribute_find(descriptor, question->name);
    if (!it || it->type == TYPE_DESCRIPTOR)
        return not_simulated("for this attribute");
    return answer(question, it->type, it->count, it->values);
}

static void forget_attributes(struct descriptor *descriptor)
{
    for (struct attribute *it; (it = descriptor->attributes); free(it))
        descriptor->attributes = it->next;
}

int sim_cudnnBackendCreateDescriptor(int type, void **handle)
{
    TRY(real_cudnnBackendCreateDescriptor(type, handle));
    struct descriptor *descriptor = object_new(OBJECT_BACKEND, *handle, sizeof *descriptor);
    descriptor->type = type;
    return 0;
}

int sim_cudnnBackendDestroyDescriptor(void *handle)
{
    struct descriptor *descriptor = object_find(OBJECT_BACKEND, handle);
    if (descriptor)
        forget_attributes(descriptor);
    object_delete(OBJECT_BACKEND, handle);
    return real_cudnnBackendDestroyDescriptor(handle);
}

static int check_setting(const struct descriptor *descriptor, int name, int type, int64_t count,
                         void *const *values)
{
    REFUSE_IF(descriptor->finalized, NOT_INITIALIZED);
    REFUSE_IF(count < 0 || count > MOST_ELEMENTS || (count && !values), BAD_PARAM);
    if (name == PLAN_JSON)
        return not_simulated("for a serialised plan");
    for (int64_t i = 0; i < count && type == TYPE_HANDLE; i++)
        TRY(handle_check(values[i]));
    for (int64_t i = 0; i < count && type == TYPE_DESCRIPTOR; i++) {
        const struct descriptor *part = object_find(OBJECT_BACKEND, values[i]);
        REFUSE_IF(!part, BAD_PARAM);
        REFUSE_IF(!part->finalized && part->type != KERNEL_CACHE, BAD_PARAM_NOT_FINALIZED);
    }
    return 0;
}

static void store(struct descriptor *descriptor, int name, int type, int64_t count,
                  void *const *values)
{
    size_t size = (size_t)count * element_size(type);
    struct attribute *it = zeroed(sizeof *it + size);
    *it = (struct attribute){name, type, count, descriptor->attributes};
    memcpy(it->values, values, size);
    descriptor->attributes = it;
    for (int64_t i = 0; i < count && type == TYPE_DESCRIPTOR; i++) {
        const struct descriptor *part = object_find(OBJECT_BACKEND, values[i]);
        if (part)
            summary_add(&descriptor->summary, name, part);
        if (part && (name == CONFIG_ENGINE || name == PLAN_CONFIG))
            descriptor->engine = part->engine;
    }
}

int sim_cudnnBackendSetAttribute(void *handle, int name, int type, int64_t count,
                                 void *const *values)
{
    struct descriptor *descriptor = object_find(OBJECT_BACKEND, handle);
    if (is_simulated(descriptor))
        TRY(check_setting(descriptor, name, type, count, values));
    else
        TRY(real_cudnnBackendSetAttribute(handle, name, type, count, values));
    if (descriptor && values && count > 0 && count <= MOST_ELEMENTS)
        store(descriptor, name, type, count, values);
    return 0;
}

int sim_cudnnBackendFinalize(void *handle)
{
    struct descriptor *descriptor = object_find(OBJECT_BACKEND, handle);
    TRY(is_simulated(descriptor) ? plan_finalize(descriptor) : real_cudnnBackendFinalize(handle));
    if (descriptor && !descriptor->finalized) {
        summary_finish(descriptor);
        descriptor->finalized = true;
    }
    return 0;
}

int sim_cudnnBackendGetAttribute(void *handle, int name, int type, int64_t room, int64_t *count,
                                 void *values)
{
    const struct descriptor *descriptor = object_find(OBJECT_BACKEND, handle);
    if (!is_simulated(descriptor))
        return real_cudnnBackendGetAttribute(handle, name, type, room, count, values);
    REFUSE_IF(!descriptor->finalized, NOT_INITIALIZED);
    return plan_answer(&(struct question){name, type, room, count, values}, descriptor);
}

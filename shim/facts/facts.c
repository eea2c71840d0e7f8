/* Questions that gathering and diagnosis both ask of the facts. */
#include "facts/facts.h"

enum cg_status_class cg_status_of(const struct cg_failure *failure)
{
    return failure->kind == CG_CALL_FAILED ? cg_classify(failure->function, failure->status)
                                           : CG_STATUS_OK;
}

bool cg_concerns_driver(const struct cg_failure *failure)
{
    enum cg_status_class status = cg_status_of(failure);
    /* Elsewhere NOT_INITIALIZED is about a descriptor. */
    if (status == CG_STATUS_NOT_INITIALIZED)
        return cg_equal(failure->function->name, "cudnnCreate");
    /* That one fixed path leads nowhere says nothing about the driver. */
    const struct cg_load_error *load = &failure->load;
    const char *name = load->kind == CG_LOAD_NOT_FOUND ? load->file : cg_base_name(load->file);
    return status == CG_STATUS_DRIVER_STUB || status == CG_STATUS_DRIVER_INSUFFICIENT ||
           status == CG_STATUS_NO_DEVICE ||
           (failure->kind == CG_LOAD_FAILED && cg_equal(name, "libcuda.so.1"));
}

static bool is_broken(const struct cg_part *part)
{
    if (part->file.loaded || (part->optional && !*part->file.path))
        return false;
    return !*part->file.path || part->file.unusable || *part->missing_library ||
           *part->missing_symbol;
}

const struct cg_part *cg_part_of_function(const struct cg_facts *facts)
{
    const char *name = facts->failure.function ? facts->failure.function->part : "";
    for (const struct cg_part *it = facts->parts; it < facts->parts + facts->part_count; it++) {
        const char *own = it->name + strlen("libcudnn_");
        if (cg_starts(own, name) && own[strlen(name)] == '.')
            return it;
    }
    return NULL;
}

const struct cg_part *cg_broken_part(const struct cg_facts *facts)
{
    const struct cg_part *own = cg_part_of_function(facts);
    if (own && is_broken(own))
        return own;
    /* Every call needs the first part; any other is a suspect only if cuDNN blames a part. */
    bool blamed = cg_status_of(&facts->failure) == CG_STATUS_PART_UNAVAILABLE;
    for (int i = 0; i < facts->part_count && (blamed || i == 0); i++)
        if (is_broken(&facts->parts[i]))
            return &facts->parts[i];
    return NULL;
}

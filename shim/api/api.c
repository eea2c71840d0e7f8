#include "api/api.h"

#include <stdlib.h>

const struct cg_family *cg_family_named(const char *node)
{
    for (size_t i = 0; i < CG_FAMILIES; i++)
        if (cg_equal(cg_families[i].node, node))
            return &cg_families[i];
    return NULL;
}

static int compare_name(const void *name, const void *function)
{
    return strcmp(name, ((const struct cg_function *)function)->name);
}

const struct cg_function *cg_function_named(const struct cg_family *family, const char *name)
{
    return bsearch(name, &cg_functions[family->first_function], family->function_count,
                   sizeof(struct cg_function), compare_name);
}

const struct cg_function *cg_function_in_any_family(const char *name)
{
    const struct cg_function *function = NULL;
    for (size_t i = 0; i < CG_FAMILIES && !function; i++)
        function = cg_function_named(&cg_families[i], name);
    return function;
}

int cg_param_index(const struct cg_function *function, const char *name)
{
    for (int i = 0; i < function->param_count; i++)
        if (cg_equal(cg_params_of(function)[i].name, name))
            return i;
    return -1;
}

int cg_enum_index(const char *name)
{
    for (int i = 0; i < CG_ENUMS; i++)
        if (cg_equal(cg_enums[i].name, name))
            return i;
    return -1;
}

const struct cg_constant *cg_constant_of(const struct cg_family *family, int enum_index,
                                         int64_t value)
{
    const struct cg_enum *type = &cg_enums[enum_index];
    const struct cg_constant *first = &cg_constants[type->first_constant];
    for (const struct cg_constant *it = first; it < first + type->constant_count; it++)
        if (it->value == value && it->since[family - cg_families])
            return it;
    return NULL;
}

const char *cg_signature_function(enum cg_library_kind library)
{
    return library == CG_CUDNN ? "cudnnGetVersion" : "cudaRuntimeGetVersion";
}

const char *cg_library_title(enum cg_library_kind library)
{
    return library == CG_CUDNN ? "cuDNN" : "CUDA runtime";
}

const char *cg_status_name(const struct cg_function *function, int status)
{
    const struct cg_constant *constant =
        cg_constant_of(cg_family_of(function), function->result.enum_index, status);
    return constant ? constant->name : "an unknown status";
}

enum cg_status_class cg_classify(const struct cg_function *function, int status)
{
    /* By name, because cuDNN 9 renumbered them. The first prefix that fits wins. */
    static const struct {
        const char *prefix;
        enum cg_status_class class;
    } classes[] = {
        {"cudaErrorNotReady", CG_STATUS_PENDING},
        {"cudaErrorStubLibrary", CG_STATUS_DRIVER_STUB},
        {"cudaErrorInsufficientDriver", CG_STATUS_DRIVER_INSUFFICIENT},
        {"cudaErrorNoDevice", CG_STATUS_NO_DEVICE},
        {"CUDNN_STATUS_VERSION_MISMATCH", CG_STATUS_PART_MISMATCH},
        {"CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", CG_STATUS_PART_MISMATCH},
        {"CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED", CG_STATUS_PART_UNAVAILABLE},
        {"CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", CG_STATUS_PART_UNAVAILABLE},
        {"CUDNN_STATUS_NOT_INITIALIZED", CG_STATUS_NOT_INITIALIZED},
        {"CUDNN_STATUS_BAD_PARAM", CG_STATUS_BAD_PARAM},
        {"CUDNN_STATUS_INVALID_VALUE", CG_STATUS_BAD_PARAM},
        {"CUDNN_STATUS_NOT_SUPPORTED", CG_STATUS_NOT_SUPPORTED},
    };
    if (!function->returns_status || status == 0)
        return CG_STATUS_OK;
    const char *name = cg_status_name(function, status);
    for (size_t i = 0; i < CG_COUNT(classes); i++)
        if (cg_starts(name, classes[i].prefix))
            return classes[i].class;
    return CG_STATUS_OTHER;
}

/* Driver functions and errors by name. */
#include "cuda/context.h"

#include <stdio.h>

enum { PER_THREAD_FLAG = 2, SYMBOL_NOT_FOUND = 1 };

/* The release from which cudaTypedefs.h gives a name its later form, where both are simulated. */
static const struct {
    const char *name;
    int since;
} later_forms[] = {
    {"cuGetProcAddress_v2", 12000},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
};

static bool is_too_new(const char *name, int version)
{
    for (size_t i = 0; i < COUNT(later_forms); i++)
        if (!strncmp(name, later_forms[i].name, strlen(later_forms[i].name)))
            return version < later_forms[i].since;
    return false;
}

static code entry_point(const char *name, int version, bool per_thread)
{
    static const char *const forms[] = {"_v4", "_v2", ""}, *const streams[] = {"_ptsz", "_ptds",
                                                                               ""};
    for (size_t i = 0; i < COUNT(forms); i++) {
        for (size_t j = per_thread ? 0 : 2; j < COUNT(streams); j++) {
            char full[128];
            snprintf(full, sizeof full, "%s%s%s", name, forms[i], streams[j]);
            const struct function *it = function_named(full, -1);
            if (it && families[it->family].api == API_DRIVER && !is_too_new(full, version))
                return gpusim_wrappers[it - functions];
        }
    }
    return NULL;
}

/* cuda.h: an unknown name is a success, with a null pointer and the reason in `result`. */
int sim_cuGetProcAddress_v2(const char *name, code *address, int version, uint64_t flags,
                            int *result)
{
    if (!name || !address || flags > PER_THREAD_FLAG)
        return ERROR_INVALID_VALUE;
    bool per_thread = flags ? flags == PER_THREAD_FLAG : call_function()->flags & PER_THREAD;
    *address = entry_point(name, version, per_thread);
    PUT(result, *address ? 0 : SYMBOL_NOT_FOUND);
    return 0;
}

int sim_cuGetProcAddress(const char *name, code *address, int version, uint64_t flags)
{
    TRY(sim_cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? 0 : ERROR_NOT_FOUND;
}

int sim_cudaGetDriverEntryPointByVersion(const char *name, code *address, int version,
                                         uint64_t flags, int *result)
{
    TRY(driver_ready());
    return sim_cuGetProcAddress_v2(name, address, version, flags, result);
}

int sim_cudaGetDriverEntryPoint(const char *name, code *address, uint64_t flags, int *result)
{
    return sim_cudaGetDriverEntryPointByVersion(name, address, call_major() * 1000, flags, result);
}

int sim_cudaGetDriverEntryPoint_in11(const char *name, code *address, uint64_t flags)
{
    TRY(driver_ready());
    return sim_cuGetProcAddress(name, address, 11080, flags);
}

int sim_cuGetExportTable(const void **table)
{
    PUT(table, NULL);
    return not_simulated("(a static CUDA runtime needs it: link with nvcc -cudart shared)");
}

int sim_cuGetErrorName(int error, const char **name)
{
    if (!name)
        return ERROR_INVALID_VALUE;
    *name = status_name(API_DRIVER, error);
    return *name ? 0 : ERROR_INVALID_VALUE;
}

#include "facts/gather.h"

#include "facts/driver.h"
#include "facts/library.h"
#include "facts/parts.h"
#include "facts/python.h"
#include "facts/search.h"
#include "loader/dl.h"
#include "loader/objects.h"
#include "support/buffer.h"
#include "support/version.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool exists_in(const char *folder, const char *name)
{
    char path[CG_PATH];
    return CG_FORMAT(path, "%s/%s", folder, name) && access(path, F_OK) == 0;
}

static void find_install(struct cg_facts *facts, const char *program)
{
    struct cg_install *install = &facts->install;
    /* Only the folder is resolved: a virtual environment's python is a link out of it. */
    cg_copy_part(install->prefix, sizeof install->prefix, program,
                 (size_t)cg_folder_length(program));
    char *folder = realpath(strchr(program, '/') ? install->prefix : ".", NULL);
    cg_copy_part(install->prefix, sizeof install->prefix, folder ? folder : "",
                 folder ? (size_t)cg_folder_length(folder) : 0);
    free(folder);

    bool wheels =
        strstr(facts->cudnn.path, "-packages/") || strstr(facts->runtime.path, "-packages/");
    bool python = cg_is_python() && exists_in(install->prefix, "bin/python3");
    if (exists_in(install->prefix, "conda-meta") && !wheels)
        install->kind = CG_CONDA;
    else if (python)
        install->kind = CG_PIP;
    install->container = exists_in("", ".dockerenv") || exists_in("/run", ".containerenv") ||
                         exists_in("", ".singularity.d") || getenv("KUBERNETES_SERVICE_HOST");
}

static bool find_library(struct cg_file *file, struct cg_object *object, const char *stem,
                         const void *provider)
{
    if (!(provider && cg_object_at(provider, object)) && !cg_object_named(stem, object))
        return false;
    cg_identify(file, object->path);
    file->loaded = true;
    return true;
}

static void *function_in(const struct cg_object *object, const char *name)
{
    struct cg_symbol symbol;
    return cg_object_symbol(object, name, NULL, &symbol) ? symbol.address : NULL;
}

/* Before 12 this call starts the runtime, and a failure would replace the program's last error. */
static void ask_runtime_version(struct cg_file *runtime, const struct cg_object *object)
{
    int (*get)(int *) = (int (*)(int *))function_in(object, "cudaRuntimeGetVersion");
    int number;
    if (!runtime->version && runtime->major >= 12 && get && get(&number) == 0)
        runtime->version = cg_version_of_cuda(number);
}

/* cudnnCreate hides the reason, so ask what its own runtime would have asked. */
static void ask_after_create(struct cg_facts *facts, const struct cg_object *cudnn)
{
    size_t (*get)(void) = (size_t(*)(void))function_in(cudnn, "cudnnGetCudartVersion");
    struct cg_dl_state state = cg_dl_save();
    facts->cudnn_cuda = get ? cg_version_of_cuda((long)get()) : 0;
    cg_dl_restore(state);
    if (facts->cudnn_cuda && cg_major(facts->driver.cuda) >= cg_major(facts->cudnn_cuda))
        facts->driver.sees_no_device = cg_driver_sees_no_device();
}

static bool concerns_parts(const struct cg_failure *failure)
{
    enum cg_status_class status = cg_status_of(failure);
    return failure->kind == CG_CALL_ABORTED || status == CG_STATUS_PART_MISMATCH ||
           status == CG_STATUS_PART_UNAVAILABLE ||
           (failure->load.kind == CG_LOAD_NO_SYMBOL && cg_starts(failure->load.node, "libcudnn_"));
}

/* The file whose absence, or whose version, the failure is about; or "". */
static const char *wanted_file(const struct cg_facts *facts)
{
    const struct cg_failure *failure = &facts->failure;
    const struct cg_part *part = cg_broken_part(facts);
    if (cg_concerns_driver(failure))
        return "libcuda.so.1";
    if (failure->load.kind == CG_LOAD_NOT_FOUND || failure->load.kind == CG_LOAD_UNUSABLE)
        return cg_base_name(failure->load.file);
    if (failure->load.kind != CG_LOAD_UNRELATED)
        return failure->load.node;
    if (part)
        return *part->missing_library ? part->missing_library : part->name;
    if (failure->function &&
        (failure->kind == CG_CALL_UNBOUND || failure->kind == CG_LOOKUP_FAILED))
        return cg_family_of(failure->function)->node;
    return failure->kind == CG_BUILD_REFUSED ? "libcudnn.so" : "";
}

void cg_gather(struct cg_facts *facts, const struct cg_scene *scene)
{
    const struct cg_failure *failure = &facts->failure;
    bool in_runtime = failure->function && cg_family_of(failure->function)->library == CG_CUDART;
    struct cg_object cudnn, runtime;
    if (find_library(&facts->runtime, &runtime, "libcudart", in_runtime ? scene->provider : NULL) &&
        scene->may_call_cuda)
        ask_runtime_version(&facts->runtime, &runtime);
    if (find_library(&facts->cudnn, &cudnn, "libcudnn", in_runtime ? NULL : scene->provider)) {
        if (concerns_parts(failure))
            cg_find_parts(facts, (const void *)cudnn.start);
        int answering = cg_loaded_cudnn_version(facts->cudnn.major);
        if (answering && (!facts->cudnn.version || !facts->part_count))
            facts->cudnn.version = answering;
    }

    CG_COPY(facts->wanted, wanted_file(facts));
    const void *seeker = scene->provider ? scene->provider : &__ehdr_start;
    /* A fix that names a cuDNN build has to suit the driver. */
    if (cg_status_of(failure) != CG_STATUS_BAD_PARAM &&
        cg_status_of(failure) != CG_STATUS_NOT_SUPPORTED)
        cg_find_driver(facts, scene->program ? NULL : seeker);
    if (scene->may_call_cuda && facts->cudnn.loaded && cg_concerns_driver(failure) &&
        cg_status_of(failure) == CG_STATUS_NOT_INITIALIZED)
        ask_after_create(facts, &cudnn);

    const char *program = scene->program ? scene->program : (const char *)getauxval(AT_EXECFN);
    find_install(facts, program ? program : "");
    if (*facts->wanted)
        cg_find_nearby(facts, program ? program : "");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    facts->devices_restricted = visible != NULL;
    CG_COPY(facts->visible_devices, visible ? visible : "");
}

#include "facts/install.h"

#include "facts/library.h"
#include "facts/python.h"
#include "facts/stack.h"
#include "loader/objects.h"
#include "support/buffer.h"
#include "support/version.h"

#include <glob.h>
#include <unistd.h>

/* Each by the start of a library's name. The packages are globs. */
static const struct framework {
    const char *title, *library, *wheel, *conda_package;
} frameworks[] = {
    {"PyTorch", "libtorch_cuda", "torch", "pytorch"},
    {"PaddlePaddle", "libpaddle", "paddlepaddle*", "paddlepaddle*"},
    {"ONNX Runtime", "onnxruntime_pybind11_state", "onnxruntime*", "onnxruntime"},
    {"JAX", "xla_cuda_plugin", "jaxlib", "jaxlib"},
    {"TensorFlow", "libtensorflow_framework", "tensorflow", "tensorflow"},
    {"CTranslate2", "libctranslate2", "ctranslate2", "ctranslate2"},
};

static bool exists_in(const char *folder, const char *name)
{
    char path[CG_PATH];
    return CG_FORMAT(path, "%s/%s", folder, name) && access(path, F_OK) == 0;
}

/* A package's record is called NAME-VERSION and then `ending`. Gives its path. */
static bool find_record(struct cg_install *install, char path[CG_PATH], const char *folder,
                        const char *package, const char *ending)
{
    glob_t found;
    if (!cg_format(path, CG_PATH, "%s/%s-[0-9]*%s", folder, package, ending) ||
        glob(path, GLOB_NOESCAPE, NULL, &found) != 0)
        return false;
    cg_copy_part(path, CG_PATH, found.gl_pathv[0], SIZE_MAX);
    globfree(&found);
    const char *version = strchr(cg_base_name(path), '-');
    while (version[1] < '0' || version[1] > '9')
        version = strchr(version + 1, '-');
    cg_copy_part(install->framework_version, sizeof install->framework_version, version + 1,
                 strlen(version + 1) - strlen(ending));
    install->framework_version[strcspn(install->framework_version, "-")] = '\0';
    return true;
}

static void find_package(struct cg_install *install, const struct framework *framework,
                         const char *library)
{
    char folder[CG_PATH], record[CG_PATH];
    const char *site = strstr(library, "-packages/");
    cg_copy_part(folder, sizeof folder, library,
                 site ? (size_t)(site - library) + strlen("-packages") : 0);
    if (site && find_record(install, record, folder, framework->wheel, ".dist-info") &&
        CG_FORMAT(folder, "%s/INSTALLER", record)) {
        cg_read_start(folder, install->installer, sizeof install->installer);
        install->installer[strcspn(install->installer, "\r\n")] = '\0';
    } else if (CG_FORMAT(folder, "%s/conda-meta", install->prefix) &&
               find_record(install, record, folder, framework->conda_package, ".json")) {
        CG_COPY(install->installer, "conda");
    }
}

/* Paddle loads cuDNN by its unversioned name, so only its package tells which major it needs. */
static int paddles_cudnn(const char *library)
{
    char path[CG_PATH], text[1024];
    CG_FORMAT(path, "%.*s/../version/__init__.py", cg_folder_length(library), library);
    cg_read_start(path, text, sizeof text);
    const char *line = strstr(text, "\ncudnn_version"), *quote = line ? strchr(line, '\'') : NULL;
    return quote ? cg_parse_version(quote + 1, NULL) : 0;
}

/* Of several that are loaded, only the stack tells whose failure this is. */
static const struct framework *find_framework(void)
{
    const struct framework *loaded[CG_COUNT(frameworks)];
    struct cg_object unused;
    int count = 0;
    for (const struct framework *it = frameworks; it < frameworks + CG_COUNT(frameworks); it++)
        if (cg_object_with_prefix(it->library, &unused))
            loaded[count++] = it;
    for (int i = 0; i < count; i++)
        if (count == 1 || cg_caller_in(loaded[i]->library))
            return loaded[i];
    return NULL;
}

void cg_find_install(struct cg_facts *facts, const char *program)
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

    struct cg_object object;
    const struct framework *framework = find_framework();
    if (!framework || !cg_object_with_prefix(framework->library, &object))
        return;
    CG_COPY(install->framework, framework->title);
    find_package(install, framework, object.path);
    if (cg_equal(framework->library, "libpaddle") && cg_equal(facts->wanted, "libcudnn.so") &&
        facts->failure.kind == CG_LOAD_FAILED)
        facts->failure.built_for = paddles_cudnn(object.path);
}

void cg_find_unwatched(struct cg_process *process)
{
    static const struct {
        const char *title, *library;
    } libraries[] = {
        {"cuBLAS", "libcublas"},     {"NCCL", "libnccl"},         {"cuFFT", "libcufft"},
        {"cuSOLVER", "libcusolver"}, {"cuSPARSE", "libcusparse"}, {"cuRAND", "libcurand"},
        {"TensorRT", "libnvinfer"},  {"Triton", "libtriton"},
    };
    struct cg_buffer list = CG_FIXED(process->unwatched);
    struct cg_object unused;
    for (size_t i = 0; i < CG_COUNT(libraries); i++)
        if (cg_object_with_prefix(libraries[i].library, &unused))
            cg_addf(&list, "%s%s", list.length ? ", " : "", libraries[i].title);
}

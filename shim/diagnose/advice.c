#include "diagnose/advice.h"

#include "loader/objects.h"
#include "support/version.h"

#define MOST_LISTED 4
#define LINKS "$HOME/.local/lib/cuda-links"

/* Source: the wheels' metadata. 9.10.2 is the last release for Maxwell, Pascal and Volta, so it
 * runs on every GPU that its CUDA does; CUDA 13 itself starts at Turing. */
static const struct wheel {
    int major, cuda;
    int version;
    const char *pin;
} wheels[] = {
    {8, 11, CG_VERSION(8, 9, 6), "8.9.6.50"},   {8, 12, CG_VERSION(8, 9, 7), "8.9.7.29"},
    {9, 11, CG_VERSION(9, 10, 2), "9.10.2.21"}, {9, 12, CG_VERSION(9, 10, 2), "9.10.2.21"},
    {9, 13, CG_VERSION(9, 19, 0), "9.19.0.56"},
};

struct cg_title cg_title_of(const struct cg_file *file)
{
    struct cg_title title;
    /* A log can name a cuDNN's version without its file. */
    bool cudnn = cg_is_library(file->path, "libcudnn") || (!*file->path && file->version);
    const char *name = cudnn                                    ? "cuDNN"
                       : cg_is_library(file->path, "libcudart") ? "CUDA runtime"
                                                                : NULL;
    if (name && file->version)
        CG_FORMAT(title.text, "%s %s", name, cg_version_text(file->version, cudnn).text);
    else if (name && file->major)
        CG_FORMAT(title.text, "%s %d", name, file->major);
    else if (file->version && !strstr(cg_base_name(file->path), CG_CUDNN_TEXT(file->version)))
        CG_FORMAT(title.text, "%s %s", cg_base_name(file->path), CG_CUDNN_TEXT(file->version));
    else
        CG_COPY(title.text, cg_base_name(file->path));
    return title;
}

struct cg_title cg_gpu_title(const struct cg_device *device)
{
    struct cg_title title;
    CG_FORMAT(title.text, "%s%ssm_%d", device->name, *device->name ? ", " : "", device->arch);
    return title;
}

/* In integers: the program's locale may write a decimal comma. */
struct cg_title cg_size_title(uint64_t bytes)
{
    static const char units[][4] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct cg_title title;
    CG_FORMAT(title.text, "%d bytes", (int)(bytes % 1024));
    for (size_t i = 0; bytes >= 1024; i++, bytes /= 1024)
        CG_FORMAT(title.text, "%d.%d %s", (int)(bytes / 1024 % 1024),
                  (int)(bytes % 1024 * 10 / 1024), units[i]);
    return title;
}

const char *cg_program_title(const struct cg_facts *facts)
{
    return *facts->install.framework ? facts->install.framework : "the program";
}

int cg_program_cuda(const struct cg_facts *facts)
{
    const struct cg_file *runtime = &facts->runtime;
    if (runtime->version || !runtime->major)
        return runtime->version ? runtime->version : facts->build.cuda;
    return CG_VERSION(runtime->major, runtime->major == 10 ? 2 : 0, 0);
}

void cg_say_framework(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_install *install = &facts->install;
    if (*install->framework_version)
        cg_say(&finding->evidence, "%s %s was installed%s%s", install->framework,
               install->framework_version, *install->installer ? " by " : " as a wheel",
               install->installer);
}

void cg_say_file(struct cg_finding *finding, const struct cg_file *file)
{
    if (*file->path)
        cg_say(&finding->evidence, "%s is %s%s", CG_TITLE(file),
               file->loaded ? "loaded from " : "in ", file->path);
}

void cg_say_driver(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_driver *driver = &facts->driver;
    if (driver->cuda)
        cg_say(&finding->evidence, "driver %s%ssupports CUDA up to %s: %s", driver->release,
               *driver->release ? " " : "", CG_CUDA_TEXT(driver->cuda), driver->file.path);
}

void cg_say_load_error(const struct cg_facts *facts, struct cg_finding *finding)
{
    if (facts->failure.load.kind != CG_LOAD_UNRELATED && *facts->failure.load.message)
        cg_say(&finding->evidence, "the loader says: %s", facts->failure.load.message);
}

bool cg_is_driver_stand_in(const struct cg_file *file)
{
    return cg_is_library(file->path, "libcuda") &&
           (file->stub || strstr(file->path, "/stubs/") || strstr(file->path, "compat/"));
}

void cg_say_nearby(const struct cg_facts *facts, struct cg_finding *finding,
                   const struct cg_file *loaded)
{
    int count = 0;
    for (const struct cg_file *it = facts->nearby; it < facts->nearby + facts->nearby_count; it++) {
        if ((loaded && cg_equal(it->path, loaded->path)) || count++ >= MOST_LISTED)
            continue;
        char remark[48] = "";
        if (it->unusable)
            CG_COPY(remark, " (damaged, or for another processor)");
        else if (cg_is_driver_stand_in(it))
            CG_COPY(remark, " (no substitute for a driver)");
        else if (it->version)
            CG_FORMAT(remark, " (%s)",
                      cg_version_text(it->version, strstr(it->path, "libcudnn")).text);
        cg_say(&finding->evidence, "nearby: %s%s", it->path, remark);
    }
    if (count > MOST_LISTED)
        cg_say(&finding->evidence, "nearby: %d more", count - MOST_LISTED);
    if (count == 0 && !loaded)
        cg_say(&finding->evidence, "no copy is in this environment or the system's usual folders");
}

struct cg_word_text cg_shell_word(const char *text, size_t length)
{
    struct cg_word_text word;
    struct cg_buffer buffer = CG_FIXED(word.text);
    cg_add_shell_word(&buffer, text, length);
    return word;
}

struct cg_word_text cg_pip_command(const struct cg_facts *facts)
{
    struct cg_word_text command = {"python3 -m pip"};
    const struct cg_install *install = &facts->install;
    /* An environment of uv's has no pip. */
    if (install->kind != CG_SYSTEM)
        CG_FORMAT(command.text,
                  cg_equal(install->installer, "uv") ? "UV_PYTHON=%s/bin/python3 uv pip"
                                                     : "%s/bin/python3 -m pip",
                  CG_QUOTED(install->prefix));
    return command;
}

/* ONNX Runtime does not look into the wheels unless asked, and needs a library from each of five.
 */
bool cg_can_preload(const struct cg_facts *facts, const char *copy)
{
    return cg_equal(facts->install.framework, "ONNX Runtime") &&
           cg_parse_version(facts->install.framework_version, NULL) >= CG_VERSION(1, 21, 0) &&
           strstr(copy, "-packages/nvidia/");
}

void cg_fix_by_path(struct cg_finding *finding, const char *purpose, const char *path)
{
    cg_say(&finding->fixes, "%s: export LD_LIBRARY_PATH=%s" CG_KEEP_PATH, purpose,
           CG_QUOTED_FOLDER(path));
}

void cg_fix_by_link(struct cg_finding *finding, const char *path, const char *name)
{
    /* The real folder goes on the path too: cuDNN looks for its parts beside the link. */
    cg_say(&finding->fixes,
           "add the missing name: mkdir -p \"" LINKS "\" && ln -sf %s \"" LINKS "\"/%s && "
           "export LD_LIBRARY_PATH=\"" LINKS "\":%s" CG_KEEP_PATH,
           CG_QUOTED(path), CG_QUOTED(name), CG_QUOTED_FOLDER(path));
}

/* The newest build that is no newer than the program's runtime, nor than the driver allows. */
static const struct wheel *choose_wheel(const struct cg_facts *facts, int major)
{
    int cuda = cg_major(cg_program_cuda(facts)) ? cg_major(cg_program_cuda(facts)) : 12;
    if (facts->driver.cuda && cg_major(facts->driver.cuda) < cuda)
        cuda = cg_major(facts->driver.cuda);
    if (facts->device.arch && facts->device.arch < 75 && cuda > 12)
        cuda = 12;
    const struct wheel *chosen = NULL;
    for (const struct wheel *it = wheels; it < wheels + CG_COUNT(wheels); it++)
        if (it->major == major && it->cuda <= cuda)
            chosen = it;
    return chosen;
}

static bool is_own_copy(const struct cg_facts *facts, int major)
{
    return facts->cudnn.major == major && cg_starts(facts->cudnn.path, facts->install.prefix);
}

bool cg_ignores_path(const struct cg_facts *facts)
{
    return (facts->build.takes_wheels && cg_starts(facts->cudnn.path, facts->build.site)) ||
           (facts->install.kind == CG_CONDA && *facts->install.framework &&
            is_own_copy(facts, facts->cudnn.major));
}

/* Whether the one release that the framework asks for will do. */
static bool is_pinned(const struct cg_facts *facts, const struct wheel *wheel, int oldest)
{
    const char *pin = strstr(facts->build.cudnn_pin, "==");
    int version = pin ? cg_parse_version(pin + 2, NULL) : 0;
    return version >= oldest && cg_major(version) == wheel->major &&
           cg_major(facts->build.cuda) == wheel->cuda;
}

static bool takes_own_wheels(const struct cg_facts *facts)
{
    return facts->build.takes_wheels && cg_starts(facts->build.site, facts->install.prefix);
}

static bool is_for_other_cuda(const struct cg_facts *facts)
{
    return facts->cudnn_cuda && cg_program_cuda(facts) &&
           cg_major(facts->cudnn_cuda) != cg_major(cg_program_cuda(facts));
}

static void install_wheel(const struct cg_facts *facts, struct cg_finding *finding,
                          const struct wheel *wheel, int oldest, bool keep_release)
{
    bool replaces = is_own_copy(facts, wheel->major) && strstr(facts->cudnn.path, "/nvidia/cudnn/");
    bool in_place = facts->install.kind == CG_PIP &&
                    (replaces || (takes_own_wheels(facts) && is_pinned(facts, wheel, oldest)));
    char package[80], link[96] = "";
    /* A wheel lacks the unversioned name. */
    if (cg_equal(facts->wanted, "libcudnn.so") &&
        cg_equal(facts->install.framework, "PaddlePaddle"))
        CG_FORMAT(link, "ln -sf libcudnn.so.%d ~/cudnn%d/nvidia/cudnn/lib/libcudnn.so && ",
                  wheel->major, wheel->major);
    /* A broken copy is mended with its own release, which is the one that the framework pinned. */
    if (keep_release && is_pinned(facts, wheel, oldest))
        CG_COPY(package, CG_QUOTED(facts->build.cudnn_pin));
    else if (in_place && keep_release && facts->cudnn.version >= oldest &&
             !is_for_other_cuda(facts))
        CG_FORMAT(package, "'nvidia-cudnn-cu%d==%s.*'", wheel->cuda,
                  CG_CUDNN_TEXT(facts->cudnn.version));
    else if (oldest <= wheel->version)
        CG_FORMAT(package, "nvidia-cudnn-cu%d==%s", wheel->cuda, wheel->pin);
    else
        CG_FORMAT(package, "'nvidia-cudnn-cu%d>=%s,<%d'", wheel->cuda < 12 ? 12 : wheel->cuda,
                  CG_CUDNN_TEXT(oldest), wheel->major + 1);
    const char *caveat = oldest > wheel->version && wheel->cuda < 13
                             ? " (it needs CUDA 12 and a Turing or newer GPU)"
                         : cg_program_cuda(facts) ? ""
                                                  : " (-cuNN must be the program's CUDA major)";
    if (in_place)
        cg_say(&finding->fixes, "install cuDNN %d%s: %s install --force-reinstall --no-deps %s",
               wheel->major, caveat, CG_PIP_COMMAND(facts), package);
    else
        cg_say(&finding->fixes,
               "install cuDNN %d with no root%s: python3 -m pip install --upgrade --target "
               "~/cudnn%d %s && %sexport LD_LIBRARY_PATH=~/cudnn%d/nvidia/cudnn/lib" CG_KEEP_PATH,
               wheel->major, caveat, wheel->major, package, link, wheel->major);
}

void cg_fix_by_install(const struct cg_facts *facts, struct cg_finding *finding, int oldest)
{
    int major = cg_major(oldest);
    const struct wheel *wheel = choose_wheel(facts, major);
    const struct cg_install *install = &facts->install;
    if (install->kind == CG_CONDA && is_own_copy(facts, major))
        cg_say(&finding->fixes,
               "install cuDNN %d: conda install -p %s -c conda-forge --force-reinstall "
               "'cudnn>=%s,<%d'",
               major, CG_QUOTED(install->prefix), CG_CUDA_TEXT(oldest), major + 1);
    else if (wheel)
        install_wheel(facts, finding, wheel, oldest, true);
    else if (major == 7 || major == 8)
        cg_say(&finding->fixes,
               "install cuDNN %d with no root: conda create -p ~/cudnn%d -c conda-forge cudnn=%s "
               "cudatoolkit=%s && export LD_LIBRARY_PATH=~/cudnn%d/lib" CG_KEEP_PATH,
               major, major, major == 7 ? "7.6.5" : "8",
               cg_program_cuda(facts) && cg_program_cuda(facts) < CG_VERSION(11, 0, 0)
                   ? CG_CUDA_TEXT(cg_program_cuda(facts))
                   : "10.2",
               major);
    else
        cg_say(&finding->fixes, "install a cuDNN %d that is built for the program's CUDA", major);
}

void cg_fix_by_last_release(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct wheel *wheel = choose_wheel(facts, 9);
    if (facts->install.kind == CG_CONDA && is_own_copy(facts, 9))
        cg_say(&finding->fixes, "install cuDNN 9.10: conda install -p %s -c conda-forge cudnn=9.10",
               CG_QUOTED(facts->install.prefix));
    else if (wheel)
        install_wheel(facts, finding, wheel, wheel->version, false);
}

void cg_fix_no_driver(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_driver *driver = &facts->driver;
    if (facts->install.container)
        cg_say(&finding->fixes, "start the container with GPU access: docker run --gpus all, "
                                "apptainer --nv, or a Kubernetes limit of nvidia.com/gpu");
    else if (*driver->module_release)
        cg_say(&finding->fixes, "have the user-space libraries of driver %s installed (needs root)",
               driver->module_release);
    if (*driver->module_release || driver->device_nodes)
        return;
    cg_say(&finding->fixes, "run on a machine that has an NVIDIA GPU; under Slurm: srun --gpus=1");
    cg_say(&finding->fixes, "if this machine has one, have NVIDIA's driver installed (needs root)");
}

/* driver-missing, driver-stub, driver-too-old and no-device. Status 35 stands for the first three
 * and cudnnCreate has one status for all four, so the rules go by the driver that was loaded. */
#include "diagnose/advice.h"
#include "diagnose/diagnose.h"
#include "support/version.h"

/* Source: NVIDIA's CUDA Compatibility guide, "Minor Version Compatibility". From 11 on, any
 * driver of a major runs all its runtimes. */
static const struct requirement {
    int cuda;
    const char *driver;
} requirements[] = {
    {CG_VERSION(10, 0, 0), "410.48"},    {CG_VERSION(10, 1, 0), "418.39"},
    {CG_VERSION(10, 2, 0), "440.33"},    {CG_VERSION(11, 0, 0), "450.80.02"},
    {CG_VERSION(12, 0, 0), "525.60.13"}, {CG_VERSION(13, 0, 0), "580.65.06"},
};

static bool failed_in_cudnn(const struct cg_facts *facts)
{
    return facts->failure.function && cg_family_of(facts->failure.function)->library == CG_CUDNN;
}

static void say_caller_library(const struct cg_facts *facts, struct cg_finding *finding)
{
    cg_say_file(finding, failed_in_cudnn(facts) ? &facts->cudnn : &facts->runtime);
}

static void say_kernel_side(const struct cg_driver *driver, struct cg_finding *finding)
{
    if (*driver->module_release)
        cg_say(&finding->evidence, "the kernel module is loaded, version %s",
               driver->module_release);
    else if (!driver->device_nodes)
        cg_say(&finding->evidence, "there is no GPU in /dev, and no /proc/driver/nvidia");
}

static const struct cg_file *real_driver_nearby(const struct cg_facts *facts)
{
    for (const struct cg_file *it = facts->nearby; it < facts->nearby + facts->nearby_count; it++)
        if (!it->unusable && !cg_is_driver_stand_in(it) &&
            !cg_equal(it->path, facts->driver.file.path) &&
            cg_equal(cg_base_name(it->path), "libcuda.so.1"))
            return it;
    return NULL;
}

static bool explain_stub(const struct cg_facts *facts, struct cg_finding *finding)
{
    const char *path = facts->driver.file.path;
    if (!facts->driver.file.stub && cg_status_of(&facts->failure) != CG_STATUS_DRIVER_STUB)
        return false;
    cg_conclude(finding, CG_DRIVER_STUB, CG_PROVEN,
                "the CUDA toolkit's link-time stub was loaded in place of the NVIDIA driver");
    if (*path)
        cg_say(&finding->evidence, "%s is the stub: it only satisfies the linker", path);
    say_caller_library(facts, finding);
    const struct cg_file *real = real_driver_nearby(facts);
    if (real)
        cg_say(&finding->evidence, "it hides the real driver, %s", real->path);
    else
        cg_say(&finding->evidence, "no real driver is found behind it, so one is needed too");
    cg_say(&finding->fixes, "take %.*s out of LD_LIBRARY_PATH, the program's RPATH and ld.so.conf",
           *path ? cg_folder_length(path) : CG_NAME, *path ? path : "the stubs folder");
    if (real)
        cg_fix_by_path(finding, "put the real driver first", real->path);
    return true;
}

static bool explain_missing(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_file *file = &facts->driver.file;
    bool on_path = *file->path && !file->unusable && facts->failure.kind != CG_LOAD_FAILED;
    if (file->loaded || on_path || cg_status_of(&facts->failure) == CG_STATUS_NO_DEVICE)
        return false;
    cg_conclude(finding, CG_DRIVER_MISSING, CG_PROVEN, "%s",
                facts->install.container
                    ? "this container has no NVIDIA driver: libcuda.so.1 cannot be loaded"
                    : "there is no NVIDIA driver: libcuda.so.1 cannot be loaded");
    if (file->unusable)
        cg_say(&finding->evidence, "%s is empty, damaged, or for another processor", file->path);
    else
        cg_say(&finding->evidence, "no folder on the loader's path holds libcuda.so.1");
    say_kernel_side(&facts->driver, finding);
    say_caller_library(facts, finding);
    if (facts->nearby_count)
        cg_say_nearby(facts, finding, file);
    cg_say(&finding->ruled_out,
           "CUDA, cuDNN and the framework: reinstalling them brings no driver");
    const struct cg_file *real = real_driver_nearby(facts);
    if (real)
        cg_fix_by_path(finding, "put the driver on the loader's path", real->path);
    else
        cg_fix_no_driver(facts, finding);
    return true;
}

/* The least that the driver must support, or zero if that is unknown. */
static int needed_cuda(const struct cg_facts *facts)
{
    int version = failed_in_cudnn(facts) ? facts->cudnn_cuda : facts->runtime.version;
    int major = failed_in_cudnn(facts) ? cg_major(version) : facts->runtime.major;
    return major < 11 && version ? version : CG_VERSION(major, 0, 0);
}

static bool explain_too_old(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_driver *driver = &facts->driver;
    int needed = needed_cuda(facts);
    if (!driver->cuda || driver->cuda >= needed)
        return false;
    cg_conclude(finding, CG_DRIVER_TOO_OLD, CG_PROVEN,
                "the driver supports CUDA up to %s, but %s needs a driver for CUDA %s",
                CG_CUDA_TEXT(driver->cuda),
                CG_TITLE(failed_in_cudnn(facts) ? &facts->cudnn : &facts->runtime),
                CG_CUDA_TEXT(needed));
    cg_say_driver(facts, finding);
    say_caller_library(facts, finding);
    if (failed_in_cudnn(facts))
        cg_say(&finding->evidence, "this cuDNN is the build for CUDA %s",
               CG_CUDA_TEXT(facts->cudnn_cuda));

    const struct cg_file *other = real_driver_nearby(facts);
    if (other && cg_is_driver_stand_in(&driver->file))
        cg_fix_by_path(finding, "try the machine's own driver, which this one hides", other->path);
    if (cg_major(driver->cuda) >= 11)
        cg_say(&finding->fixes,
               "with no root: install the program's build for CUDA %d, %s or older",
               cg_major(driver->cuda), CG_CUDA_TEXT(driver->cuda));
    else
        cg_say(&finding->fixes, "with no root: install the program's build for CUDA %s or older",
               CG_CUDA_TEXT(driver->cuda));
    for (size_t i = 0; i < CG_COUNT(requirements); i++)
        if (requirements[i].cuda == needed)
            cg_say(&finding->fixes, "have the driver updated to %s or later (needs root)",
                   requirements[i].driver);
    return true;
}

static bool explain_no_device(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_driver *driver = &facts->driver;
    const char *visible = facts->visible_devices;
    if (!driver->sees_no_device && cg_status_of(&facts->failure) != CG_STATUS_NO_DEVICE)
        return false;
    /* The list ends at its first invalid entry. */
    bool hides_all =
        driver->device_nodes && facts->devices_restricted && (!*visible || *visible == '-');
    if (hides_all)
        cg_conclude(finding, CG_NO_DEVICE, CG_PROVEN,
                    "the driver sees no GPU: CUDA_VISIBLE_DEVICES='%s' hides them all", visible);
    else
        cg_conclude(finding, CG_NO_DEVICE, CG_PROVEN, "the driver loads, but it sees no GPU");
    cg_say_driver(facts, finding);
    say_kernel_side(driver, finding);
    say_caller_library(facts, finding);
    if (facts->devices_restricted && !hides_all)
        cg_say(&finding->evidence,
               "CUDA_VISIBLE_DEVICES is '%s', and hides any GPU that it does not list", visible);
    if (facts->devices_restricted && driver->device_nodes)
        cg_say(&finding->fixes, "let the program see every GPU: unset CUDA_VISIBLE_DEVICES");
    if (driver->device_nodes)
        cg_say(&finding->fixes, "check that this job was given a GPU: nvidia-smi -L");
    else if (*driver->module_release && !facts->install.container)
        cg_say(&finding->fixes, "have the device files created: nvidia-smi, run once as root");
    else
        cg_fix_no_driver(facts, finding);
    return true;
}

bool cg_diagnose_driver(const struct cg_facts *facts, struct cg_finding *finding)
{
    if (!cg_concerns_driver(&facts->failure))
        return false;
    if (explain_stub(facts, finding) || explain_missing(facts, finding) ||
        explain_too_old(facts, finding) || explain_no_device(facts, finding))
        return true;
    if (facts->driver.cuda && needed_cuda(facts))
        cg_say(&finding->ruled_out, "a missing, stub or outdated driver");
    return false;
}

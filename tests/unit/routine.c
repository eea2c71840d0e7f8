#include "diagnose/routine.h"
#include "unit.h"

#include <signal.h>

static bool is_routine(const char *node, const char *name, int status)
{
    return cg_is_routine(
        &(struct cg_failure){.function = function_in(node, name), .status = status});
}

TEST(probes_and_searches_are_routine)
{
    assert_true(is_routine("libcudart.so.12", "cudaGetDeviceCount", 35));
    assert_true(is_routine("libcudart.so.12", "cudaMalloc", 2));
    assert_true(is_routine("libcudart.so.12", "cudaFree", 4));
    assert_true(is_routine("libcudnn.so.9", "cudnnBackendFinalize", 3000));
    assert_true(is_routine("libcudnn.so.8", "cudnnConvolutionForward", 9));
    assert_true(is_routine("libcudart.so.12", "cudaGraphExecUpdate", 910));
    assert_false(is_routine("libcudart.so.12", "cudaMalloc", 35));
    assert_false(is_routine("libcudnn.so.9", "cudnnBackendFinalize", 1002));
    assert_false(is_routine("libcudnn.so.9", "cudnnSetTensor4dDescriptor", 3000));
}

static enum cg_fit fit(bool of_driver, double age, const char *type, const char *text)
{
    struct cg_held held = {CG_CALL_FAILED, "cudaGetDeviceCount", of_driver, 0, false};
    struct cg_ending ending = {.exit_status = 1, .python = true, .time = age};
    CG_COPY(ending.exception_type, type);
    CG_COPY(ending.exception_text, text);
    return cg_fits_ending(&held, &ending);
}

TEST(an_exception_must_speak_of_cuda)
{
    assert_int_equal(fit(true, 900, "RuntimeError", "Found no NVIDIA driver on your system."),
                     CG_FIT_CAUSE);
    assert_int_equal(fit(true, 900, "RuntimeError", "No CUDA GPUs are available"), CG_FIT_CAUSE);
    assert_int_equal(fit(true, 0, "ValueError", "bad learning rate"), CG_FIT_NONE);
    assert_int_equal(fit(true, 0, "AttributeError", "no attribute cuda"), CG_FIT_NONE);
    assert_int_equal(fit(true, 0, "OSError", "cannot read /data/gpu/x or gpu.yaml or gpu_ids"),
                     CG_FIT_NONE);
    assert_int_equal(fit(false, 900, "RuntimeError", "CUDA error: out of memory"), CG_FIT_NONE);
    assert_int_equal(fit(true, 0, "RuntimeError", "Expected one of cpu, cuda, xpu"), CG_FIT_NONE);
    assert_int_equal(fit(true, 0, "AssertionError", ""), CG_FIT_POSSIBLE);
}

TEST(with_no_exception_only_a_recent_failure_fits)
{
    struct cg_held held = {CG_CALL_FAILED, "cudaGetDeviceCount", true, 0, false};
    assert_int_equal(cg_fits_ending(&held, &(struct cg_ending){.exit_status = 1, .time = 1}),
                     CG_FIT_CAUSE);
    assert_int_equal(cg_fits_ending(&held, &(struct cg_ending){.exit_status = 1, .time = 9}),
                     CG_FIT_NONE);
    assert_int_equal(cg_fits_ending(&held, &(struct cg_ending){.signal = SIGSEGV}), CG_FIT_NONE);
    assert_int_equal(
        cg_fits_ending(&held, &(struct cg_ending){.signal = SIGABRT, .from_outside = true}),
        CG_FIT_NONE);
    assert_int_equal(fit(true, 0, "", ""), CG_FIT_POSSIBLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(probes_and_searches_are_routine),
        cmocka_unit_test(an_exception_must_speak_of_cuda),
        cmocka_unit_test(with_no_exception_only_a_recent_failure_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

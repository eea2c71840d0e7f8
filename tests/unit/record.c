#include "record/capture.h"
#include "record/track.h"
#include "report/values.h"
#include "unit.h"

#include <pthread.h>

#define WORDS(...) ((const cg_word[]){__VA_ARGS__})

static const struct cg_function *cudnn9(const char *name)
{
    return function_in("libcudnn.so.9", name);
}

static void succeed(const char *name, const cg_word *words)
{
    cg_track(cudnn9(name), words, cudnn9(name)->param_count, true);
}

static void set_tensor(cg_word address, cg_word type, cg_word batch)
{
    succeed("cudnnSetTensor4dDescriptor", WORDS(address, 0, type, batch, 3, 5, 7));
}

static const char *arguments(const char *name, const cg_word *words)
{
    static _Thread_local char storage[1024];
    struct cg_buffer snapshot = {.grows = true}, text = CG_FIXED(storage);
    cg_add_arguments(&text, cg_capture(&snapshot, cudnn9(name), words, CG_CAPTURE_SUCCESS),
                     CG_STYLE_TEXT);
    cg_buffer_free(&snapshot);
    return storage;
}

static const char *described(cg_word address)
{
    return arguments("cudnnDestroyTensorDescriptor", &address) + strlen("tensorDesc=");
}

TEST(a_reused_address_starts_afresh)
{
    cg_word address = 0x1000;
    set_tensor(address, 0, 2);
    set_tensor(address, 2, 4);
    assert_string_equal(described(address), "half[4,3,5,7] NCHW");
    cg_track_destroy(cudnn9("cudnnDestroyTensorDescriptor"), &address);
    assert_string_equal(described(address), "0x1000 (untracked)");
    succeed("cudnnCreateTensorDescriptor", WORDS((cg_word)&address));
    assert_string_equal(described(address), "0x1000 (not set)");
}

/* No call that takes a scale runs without a GPU. */
TEST(a_scale_is_as_wide_as_its_tensor)
{
    float single = 0.1F;
    double wide = 0.25;
    set_tensor(0x2000, 0, 1);
    assert_contains(arguments("cudnnScaleTensor", WORDS(1, 0x2000, 2, (cg_word)&single)),
                    "alpha=0.1");
    set_tensor(0x2000, 1, 1);
    assert_contains(arguments("cudnnScaleTensor", WORDS(1, 0x2000, 2, (cg_word)&wide)),
                    "alpha=0.25");
    assert_contains(arguments("cudnnScaleTensor", WORDS(1, 0x2008, 2, (cg_word)&wide)), "alpha=0x");
}

static void *churn(void *first)
{
    enum { LIVE = 20000 };
    cg_word base = (cg_word)first;
    for (cg_word i = 0; i < LIVE; i++)
        set_tensor(base + i * 64, 0, i + 1);
    for (cg_word i = 0; i < LIVE; i += 2)
        cg_table_remove(base + i * 64);
    size_t wrong = 0;
    for (cg_word i = 0; i < LIVE; i++) {
        char expected[48];
        CG_FORMAT(expected, i % 2 ? "float[%d,3,5,7]" : "(untracked)", (int)i + 1);
        wrong += !strstr(described(base + i * 64), expected);
    }
    return (void *)wrong;
}

TEST(threads_keep_many_descriptors_apart)
{
    pthread_t threads[4];
    for (size_t i = 0; i < CG_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)(0x100000 + i * 16)), 0);
    for (size_t i = 0; i < CG_COUNT(threads); i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_address_starts_afresh),
        cmocka_unit_test(a_scale_is_as_wide_as_its_tensor),
        cmocka_unit_test(threads_keep_many_descriptors_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

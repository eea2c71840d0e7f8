#include "support/settings.h"
#include "unit.h"

#include <stdlib.h>

static char warnings[2000];

static void collect(const char *message)
{
    size_t length = strlen(warnings);
    cg_format(warnings + length, sizeof warnings - length, "%s\n", message);
}

static struct cg_settings read_entries(char *first, char *second)
{
    struct cg_settings settings;
    *warnings = '\0';
    cg_settings_read(&settings, (char *[]){"PATH=/bin", first, second, NULL}, collect);
    return settings;
}

TEST(values_ignore_case_and_spaces)
{
    struct cg_settings settings =
        read_entries("CUDNNGUARD_LOG= Calls\r\n", "CUDNNGUARD_FORMAT=JSON ");
    assert_int_equal(settings.log, CG_LOG_CALLS);
    assert_true(settings.json);
    assert_int_equal(read_entries("CUDNNGUARD_LOG=No", NULL).log, CG_LOG_OFF);
    assert_int_equal(read_entries("CUDNNGUARD_LOG=", NULL).log, CG_LOG_ERRORS);
    assert_string_equal(warnings, "");
}

TEST(a_bad_value_warns_once_and_keeps_the_default)
{
    assert_int_equal(read_entries("CUDNNGUARD_LOG=all", NULL).log, CG_LOG_ERRORS);
    assert_string_equal(warnings, "ignoring CUDNNGUARD_LOG=all: it takes errors, calls or off\n");
}

TEST(an_unknown_name_lists_the_known_ones)
{
    assert_string_equal(read_entries("CUDNNGUARD_LOGFILE=x", NULL).log_file, "");
    assert_contains(warnings, "unknown variable CUDNNGUARD_LOGFILE");
    assert_contains(warnings, "CUDNNGUARD_LOG_FILE");
}

TEST(filters)
{
    assert_true(cg_filter_passes("", "cudaFree"));
    assert_true(cg_filter_passes("cudnn*,-*Descriptor", "cudnnCreate"));
    assert_false(cg_filter_passes("cudnn*,-*Descriptor", "cudnnCreateTensorDescriptor"));
    assert_false(cg_filter_passes("cudnn*,-*Descriptor", "cudaFree"));
    assert_true(cg_filter_passes("-cudnn*", "cudaFree"));
    assert_true(cg_filter_passes(" -* , CUDAFREE ,", "cudaFree"));
}

TEST(file_patterns)
{
    char storage[64];
    struct cg_buffer path = CG_FIXED(storage);
    setenv("RANK", "none", 1);
    setenv("PADDLE_TRAINER_ID", "12", 1);
    cg_expand_log_file(&path, "a%r-%%p-%x%");
    assert_string_equal(storage, "a12-%p-%x%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_ignore_case_and_spaces),
        cmocka_unit_test(a_bad_value_warns_once_and_keeps_the_default),
        cmocka_unit_test(an_unknown_name_lists_the_known_ones),
        cmocka_unit_test(filters),
        cmocka_unit_test(file_patterns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

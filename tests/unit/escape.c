#include "report/escape.h"
#include "unit.h"

static char storage[128];

static const char *as(void (*add)(struct cg_buffer *, const char *, size_t), const char *text)
{
    struct cg_buffer out = CG_FIXED(storage);
    add(&out, text, strlen(text));
    return storage;
}

TEST(json_keeps_utf8_and_replaces_the_rest)
{
    assert_string_equal(as(cg_add_json_string, "a\"\\\n训练"), "\"a\\\"\\\\\\u000a训练\"");
    assert_string_equal(as(cg_add_json_string, "\xff\xe8\xae"), "\"\\ufffd\\ufffd\\ufffd\"");
    assert_string_equal(as(cg_add_json_string, "\xc0\x80"), "\"\\ufffd\\ufffd\"");
}

TEST(a_path_cannot_drive_the_terminal)
{
    assert_string_equal(as(cg_add_printable, "\033[2J\xc2\x9b\"é"), "\\x1b[2J\\x9b\"é");
}

TEST(shell_words)
{
    assert_string_equal(as(cg_add_shell_word, "/opt/cuda-12.1/lib"), "/opt/cuda-12.1/lib");
    assert_string_equal(as(cg_add_shell_word, "/it's $HOME"), "'/it'\\''s $HOME'");
}

TEST(a_fixed_buffer_is_cut_and_a_growing_one_is_not)
{
    char small[4];
    struct cg_buffer text = CG_FIXED(small);
    cg_addf(&text, "%d", 12345);
    cg_add(&text, "6");
    assert_true(text.cut);
    assert_string_equal(text.data, "123");

    text = CG_GROWING(small);
    cg_add(&text, "ab");
    cg_addf(&text, "%d", 12345);
    cg_add_integer(&text, INT64_MIN);
    assert_string_equal(text.data, "ab12345-9223372036854775808");
    cg_buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_keeps_utf8_and_replaces_the_rest),
        cmocka_unit_test(a_path_cannot_drive_the_terminal),
        cmocka_unit_test(shell_words),
        cmocka_unit_test(a_fixed_buffer_is_cut_and_a_growing_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

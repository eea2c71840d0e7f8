#include "facts/load_error.h"
#include "loader/objects.h"
#include "unit.h"

static struct cg_load_error error;

static int kind_of(const char *message)
{
    cg_parse_load_error(&error, message, false);
    return error.kind;
}

TEST(a_missing_file_at_start_up)
{
    assert_int_equal(
        kind_of("./a: error while loading shared libraries: libcudnn.so.8: cannot open "
                "shared object file: No such file or directory\n"),
        CG_LOAD_NOT_FOUND);
    assert_string_equal(error.file, "libcudnn.so.8");
}

TEST(a_missing_symbol_or_version)
{
    assert_int_equal(
        kind_of("/x/libcudnn_cnn.so.9: undefined symbol: _ZN1f, version libcudnn_graph.so.9"),
        CG_LOAD_NO_SYMBOL);
    assert_string_equal(error.symbol, "_ZN1f");
    assert_string_equal(error.node, "libcudnn_graph.so.9");
    assert_int_equal(kind_of("/x/libcudnn.so.8: version `libcudnn.so.8' not found (required by a)"),
                     CG_LOAD_NO_VERSION);
    assert_string_equal(error.node, "libcudnn.so.8");
}

TEST(other_libraries_are_not_ours)
{
    assert_int_equal(kind_of("libcurl.so.4: cannot open shared object file"), CG_LOAD_UNRELATED);
    assert_int_equal(kind_of("libcudnnguard.so: cannot open shared object file"),
                     CG_LOAD_UNRELATED);
    assert_int_equal(kind_of("/libcudnn.so.9/libx.so: file too short"), CG_LOAD_UNRELATED);
    assert_int_equal(kind_of("/x/libcudnn.so.9: undefined symbol: foo"), CG_LOAD_UNRELATED);
    assert_int_equal(kind_of(""), CG_LOAD_UNRELATED);
}

TEST(hashed_names_count)
{
    assert_true(cg_is_library("a.libs/libcudnn-74a4c495.so.9.1.0", "libcudnn"));
    assert_true(cg_is_library("libcudart.41118559.so.12", "libcudart"));
    assert_false(cg_is_library("libcudnn_ops.so.9", "libcudnn"));
    assert_false(cg_is_library("libcudart.so.12", "libcuda"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_file_at_start_up),
        cmocka_unit_test(a_missing_symbol_or_version),
        cmocka_unit_test(other_libraries_are_not_ours),
        cmocka_unit_test(hashed_names_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

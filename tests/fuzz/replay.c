/* Stands in for libFuzzer: gives a target each file in the named folders, once. */
#include "facts/files.h"
#include "fuzz.h"

#include <sys/stat.h>

/* AddressSanitizer measures the whole text at each search, which makes any loop of them slow. */
const char *__asan_default_options(void) // NOLINT(bugprone-reserved-identifier)
{
    return "intercept_strstr=0:intercept_strchr=0:intercept_strspn=0:intercept_strpbrk=0";
}

static void replay(const char *path)
{
    fprintf(stderr, "%s\n", path);
    struct stat status;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);
    REQUIRE(data && fread(data, 1, size, file) == size);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int count, char **folders)
{
    size_t inputs = 0;
    for (int i = 1; i < count; i++) {
        glob_t files;
        if (!cg_glob(&files, folders[i], "/*"))
            continue;
        for (size_t k = 0; k < files.gl_pathc; k++)
            replay(files.gl_pathv[k]);
        inputs += files.gl_pathc;
        globfree(&files);
    }
    REQUIRE(inputs);
    return 0;
}

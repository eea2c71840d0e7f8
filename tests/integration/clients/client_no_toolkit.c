/* For LD_AUDIT. Hides a machine's own CUDA from a program that has its path built in. */
#include <link.h>
#include <string.h>

unsigned la_version(unsigned version)
{
    return version;
}

// NOLINTNEXTLINE(readability-non-const-parameter): link.h declares it so.
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned origin)
{
    (void)cookie;
    if (origin == LA_SER_CONFIG && strstr(name, "libcudnn"))
        return NULL;
    return strcmp(name, "/usr/local/cuda/lib64/libcudnn.so") ? (char *)name : "/absent/libcudnn.so";
}

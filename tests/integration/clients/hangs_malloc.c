/* Ends the process if the watchdog allocates: a stuck thread may hold the allocator's lock. */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static void check_thread(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "cudnnguard") == 0)
        _exit(99);
}

void *malloc(size_t size)
{
    check_thread();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    check_thread();
    return __libc_calloc(count, size);
}

/* Preloaded, it stands in for a bad report folder. With ROOM, the disk is full after so many bytes
 * of reports. With LINK_TO, a link to that file takes each temporary name just before it is used.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int report = -1;
static size_t used;

int openat(int folder, const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    const char *target = getenv("LINK_TO");
    int is_report = strstr(name, ".tmp") != NULL;
    if (is_report && target && symlinkat(target, folder, name) != 0)
        abort();
    int file = ((int (*)(int, const char *, int, ...))dlsym(RTLD_NEXT, "openat"))(folder, name,
                                                                                  flags, mode);
    report = is_report ? file : report;
    return file;
}

int close(int file)
{
    report = file == report ? -1 : report;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(file);
}

ssize_t write(int file, const void *data, size_t length)
{
    const char *room = getenv("ROOM");
    if (room && file == report) {
        size_t left = strtoul(room, NULL, 10) - used;
        length = length < left ? length : left;
        used += length;
        if (!length) {
            errno = ENOSPC;
            return -1;
        }
    }
    return ((ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write"))(file, data, length);
}

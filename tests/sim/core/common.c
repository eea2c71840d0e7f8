#include "core/common.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void say_list(const char *format, va_list values)
{
    char line[1024];
    vsnprintf(line, sizeof line, format, values);
    dprintf(STDERR_FILENO, "gpusim: %s\n", line);
}

void say(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
}

void die(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
    _exit(2);
}

void *resized(void *array, size_t count, size_t size)
{
    void *result = reallocarray(array, MAX(count, 1), MAX(size, 1));
    if (!result)
        die("out of host memory");
    return result;
}

void *zeroed(size_t size)
{
    return memset(resized(NULL, 1, size), 0, size);
}

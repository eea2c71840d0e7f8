#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define PRINTF __attribute__((format(printf, 1, 2)))

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Returns a status that is not success. Every API here uses 0 for success. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int failure_ = (call);                                                                     \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

/* Sets an output that the caller may have left out. */
#define PUT(pointer, value)                                                                        \
    do {                                                                                           \
        if (pointer)                                                                               \
            *(pointer) = (value);                                                                  \
    } while (0)

typedef void (*code)(void);

/* One line on standard error. */
PRINTF void say(const char *format, ...);
/* The same, and then exit status 2. */
PRINTF _Noreturn void die(const char *format, ...);
/* realloc for an array, which never returns NULL. */
void *resized(void *array, size_t count, size_t size);
void *zeroed(size_t size);

/* One bug for each sanitizer, in a function of its name. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static volatile int shared = INT_MAX;
static atomic_int written;

int address(void)
{
    volatile char *bytes = calloc(1, 8);
    char beyond = bytes[8 + written];
    free((void *)bytes);
    return beyond;
}

int undefined(void)
{
    return shared + 1;
}

static void *write_shared(void *unused)
{
    shared = 1;
    atomic_store_explicit(&written, 1, memory_order_relaxed);
    return unused;
}

int thread(void)
{
    pthread_t other;
    pthread_create(&other, NULL, write_shared, NULL);
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        continue;
    shared = 2;
    return pthread_join(other, NULL);
}

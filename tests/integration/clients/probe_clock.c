/* Preloaded, it makes the monotonic clock run five times as fast, so that a test need not sit out
 * the probe's patience. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && clock == CLOCK_MONOTONIC) {
        now->tv_sec = now->tv_sec * 5 + now->tv_nsec * 5 / 1000000000;
        now->tv_nsec = now->tv_nsec * 5 % 1000000000;
    }
    return status;
}

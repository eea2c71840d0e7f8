/* A driver that is slow to start, never starts, or crashes, as SLEEP says. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuInit(unsigned flags)
{
    (void)flags;
    const char *seconds = getenv("SLEEP");
    if (!seconds)
        return raise(SIGSEGV);
    sleep((unsigned)strtoul(seconds, NULL, 10));
    return 100;
}

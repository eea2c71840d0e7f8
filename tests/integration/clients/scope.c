/* A library whose look-ups have the right answer only if the loader sees it as the caller. */
#include <dlfcn.h>

int own_function(void)
{
    return 0;
}

int finds_its_own(void)
{
    return dlsym(RTLD_DEFAULT, "own_function") == (void *)own_function;
}

int next_skips_its_own(void)
{
    return dlsym(RTLD_NEXT, "own_function") == (void *)0;
}

/* Another preloaded tool. It hooks dlsym, and wraps one cuDNN function. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef void *(*lookup)(void *, const char *);

static lookup libc_dlsym(void)
{
    lookup found = (lookup)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return found ? found : (lookup)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
}

void *dlsym(void *handle, const char *name)
{
    if (strcmp(name, "cudnnGetVersion") == 0 && handle != RTLD_NEXT)
        puts("the other tool saw a look-up");
    return libc_dlsym()(handle, name);
}

int cudnnDestroyTensorDescriptor(void *tensor)
{
    puts("the other tool saw a call");
    return ((int (*)(void *))libc_dlsym()(RTLD_NEXT, "cudnnDestroyTensorDescriptor"))(tensor);
}

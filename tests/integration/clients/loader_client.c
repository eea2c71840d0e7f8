/* Binds by hand, and checks as little as Paddle does. usage: loader_client LIBRARY [FUNCTION]
 * With no function, it gives up on a failed load without reading dlerror. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library && count > 2)
        fprintf(stderr, "%s\n", dlerror());
    if (!library)
        return 1;
    void *result = NULL;
    for (int i = 2; i < count; i++)
        printf("%d\n", ((int (*)(void **))dlsym(library, arguments[i]))(&result));
    return 0;
}

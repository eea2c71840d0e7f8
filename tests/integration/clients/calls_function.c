/* Calls the function that -DFUNCTION names, with null arguments, after printing a line. */
#include <stdio.h>

#ifndef FUNCTION
#define FUNCTION cudnnGetVersion
#endif
int FUNCTION(void *first, void *second, void *third, void *fourth);

int main(void)
{
    puts("started");
    fflush(stdout);
    FUNCTION(NULL, NULL, NULL, NULL);
    return 0;
}

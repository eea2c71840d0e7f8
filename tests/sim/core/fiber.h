/* Stacks that take turns on one thread. */
#pragma once

#include "core/common.h"

#include <ucontext.h>

struct fiber {
#ifdef __x86_64__
    void *stack;
#else
    ucontext_t context;
#endif
};

/* The first switch to it calls `body`, which must not return. */
void fiber_create(struct fiber *fiber, void (*body)(void), void *stack, size_t size);
/* `from` need not have been created. */
void fiber_switch(struct fiber *from, struct fiber *to);

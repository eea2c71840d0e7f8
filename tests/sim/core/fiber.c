#include "core/fiber.h"

#ifdef __x86_64__

/* swapcontext makes a system call, and a barrier needs two switches for every thread. */
__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        ".hidden fiber_switch\n"
        ".type fiber_switch, @function\n"
        "fiber_switch:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "ret\n"
        ".popsection\n");

void fiber_create(struct fiber *fiber, void (*body)(void), void *stack, size_t size)
{
    enum { SAVED_REGISTERS = 6 };
    /* As if `body` had been called from address 0. */
    code *top = (code *)(((uintptr_t)stack + size) / 16 * 16);
    top[-1] = NULL;
    top[-2] = body;
    fiber->stack = top - 2 - SAVED_REGISTERS;
}

#else

void fiber_create(struct fiber *fiber, void (*body)(void), void *stack, size_t size)
{
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&fiber->context, body, 0);
}

void fiber_switch(struct fiber *from, struct fiber *to)
{
    swapcontext(&from->context, &to->context);
}

#endif

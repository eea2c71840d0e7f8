#pragma once

#include "support/common.h"

/* Copies memory that may not be readable: a refused call need not have touched its pointers, and
 * an output may lie on the device. Never faults, and keeps errno. */
bool cg_peek(void *to, uintptr_t from, size_t size);

/* Spares this thread's later peeks at its own stack the system calls. It allocates, once. */
void cg_peek_learn_stack(void);

/* The kernels that the program has registered with the runtime. Only addresses are kept: the names
 * and the code stay in their library, and are read when something fails. */
#pragma once

#include "api/api.h"

void cg_add_module(cg_word module, cg_word fat_binary);
void cg_drop_module(cg_word module);
void cg_add_kernel(cg_word stub, cg_word name, cg_word module);
/* From CUDA 13 on, a launch names a kernel by a handle that stands for its host stub. */
void cg_add_kernel_handle(cg_word handle, cg_word stub);

struct cg_kernel {
    cg_word stub, name;
    cg_word fat_binary; /* What the compiler passed to __cudaRegisterFatBinary, or zero. */
};

/* Takes a host stub or a handle. False if it was never registered, or its library is gone. */
bool cg_find_kernel(cg_word kernel, struct cg_kernel *found);

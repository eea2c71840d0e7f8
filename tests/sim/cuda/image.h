/* GPU code: a fat binary, a cubin or PTX text. */
#pragma once

#include "core/common.h"

/* Why the device and the driver cannot run the image, or 0. Then `sm` is the code's target. */
int image_check(const void *image, int *sm);
bool image_is_ptx(const void *image);
bool ptx_has_kernel(const char *text, const char *name);
/* For a kernel that the text has: the size of its parameter if that is one struct, or else 0. */
size_t ptx_parameter_size(const char *text, const char *name);

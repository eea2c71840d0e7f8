/* Which cuDNN this is, and on which GPUs it runs. */
#pragma once

#include "core/options.h"

/* A RELEASE: that of --cudnn-version, or the loaded library's. */
int cudnn_release(void);
/* From `first` up to, but not including, `fixed`. */
bool release_between(int first, int fixed);
/* cudnnCreate refuses such a GPU. */
bool gpu_is_too_old(void);
bool release_has_code_for_gpu(void);

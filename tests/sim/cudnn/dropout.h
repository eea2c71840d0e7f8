#pragma once

/* Zero for a descriptor that is null or unset. */
float dropout_share(const void *descriptor);

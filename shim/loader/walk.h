/* dl_iterate_phdr, made safe around fork. glibc does not free its lock in the child, so a thread
 * that holds it at a fork makes the child's next dlopen, or walk, wait for ever. */
#pragma once

#include <link.h>

typedef int (*cg_header_visitor)(struct dl_phdr_info *info, size_t size, void *context);
int cg_walk_headers(cg_header_visitor visit, void *context);

/* Other threads' forks wait between these two, which nest. For other code that takes that lock. */
void cg_delay_forks(void);
void cg_allow_forks(void);

/* Zeroed memory that does not come from malloc, so a signal handler can have some. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is none. Pages that are never touched cost nothing. */
static inline void *cg_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static inline void cg_free_pages(void *pages, size_t size)
{
    munmap(pages, size);
}

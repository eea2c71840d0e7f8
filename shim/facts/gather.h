#pragma once

#include "facts/facts.h"

struct cg_scene {
    const char *program;  /* As it was started; NULL for this process. */
    const void *provider; /* An address in the library that failed, or NULL. */
    bool may_call_cuda;   /* Not in a forked child, a signal handler or an exit handler. */
};

/* Fills zeroed facts, apart from `failure`, with as much as that failure calls for. */
void cg_gather(struct cg_facts *facts, const struct cg_scene *scene);

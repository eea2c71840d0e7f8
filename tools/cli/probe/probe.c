#include "probe.h"

void cg_run_probe(struct cg_probe *probe, const char *const *libraries)
{
    (void)probe, (void)libraries;
}

int cg_command_probe_child(char **arguments)
{
    (void)arguments;
    return 2;
}

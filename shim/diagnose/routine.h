/* Which failures a healthy program provokes, and when one of those is to blame after all. */
#pragma once

#include "diagnose/finding.h"
#include "facts/facts.h"

/* Whether to hold a failure silently instead of printing it at once. */
bool cg_is_routine(const struct cg_failure *failure);

/* The function whose next success shows that a held failure did no harm, or NULL. */
const struct cg_function *cg_superseding_function(const struct cg_failure *failure);

/* What is kept of a held failure, beside its finding. */
struct cg_held {
    enum cg_failure_kind kind;
    char subject[CG_NAME]; /* The function, or the file that did not load. */
    bool of_driver;
    double time;
    bool by_script; /* Through a foreign function interface such as ctypes. */
};

enum cg_fit {
    CG_FIT_NONE,
    CG_FIT_POSSIBLE, /* The program may have given up over it, or over anything else. */
    CG_FIT_CAUSE,
};

enum cg_fit cg_fits_ending(const struct cg_held *held, const struct cg_ending *ending);

/* Adds the ending to a held failure's finding, which becomes a note if it is only possible. */
void cg_tie_to_ending(struct cg_finding *finding, enum cg_fit fit, const struct cg_ending *ending);

/* The cuDNN version in a framework's complaint that it was built for another, or zero. */
int cg_version_demanded(const struct cg_ending *ending);

/* Routine failures, diagnosed but held back in case the process ends over one. */
#pragma once

#include "diagnose/routine.h"
#include "report/lines.h"

/* `key` is as in the ledger. `superseded_by` is a function whose next success drops the failure,
 * or NULL. */
void cg_hold(uint64_t key, const struct cg_held *held, const struct cg_function *superseded_by,
             const struct cg_report *report);

/* If the key is held, makes it the newest failure and returns true. `call` may be NULL. */
bool cg_held_renew(uint64_t key, const struct cg_call *call, int status);

void cg_held_supersede(const struct cg_function *function);

/* Prints everything that is held, and returns how many findings that made. */
int cg_held_release(void);

/* Prints the one that fits the ending, if any does. Safe in a signal handler. */
void cg_held_print_best_fit(const struct cg_ending *ending);

void cg_held_after_fork(void);

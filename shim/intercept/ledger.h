/* The process's findings: those shown, with their counts, and those held back. A key stands for
 * one failure at one call site. */
#pragma once

#include "diagnose/routine.h"
#include "report/lines.h"

/* If the key is known, counts the failure again, or renews it if it is held, and returns true.
 * `call` may be NULL. */
bool cg_ledger_recur(uint64_t key, const struct cg_call *call, int status);

/* Writes the finding, unless it has been written already. */
void cg_ledger_print(uint64_t key, const struct cg_report *report);

/* `superseded_by` is a function whose next success drops the failure, or NULL. */
void cg_ledger_hold(uint64_t key, const struct cg_held *held,
                    const struct cg_function *superseded_by, const struct cg_report *report);
void cg_ledger_supersede(const struct cg_function *function);

/* Prints everything that is held, and returns how many findings that made. */
int cg_ledger_release(void);

bool cg_ledger_is_empty(void);

/* False if nothing has been printed. */
bool cg_ledger_last(struct cg_report *report);

/* At the end: prints the held failure that fits `ending`, the counts, and the last error's first
 * line again. `ending` is NULL if all went well. Safe in a signal handler. */
void cg_ledger_close(const struct cg_ending *ending);

/* A child answers only for its own failures. */
void cg_ledger_after_fork(void);

/* The findings that this process has shown, and how often each came up. A key stands for one
 * failure at one call site. */
#pragma once

#include "report/lines.h"

/* If the key is known, counts the failure again and returns true. */
bool cg_ledger_recur(uint64_t key);

/* Writes the finding, unless it has been written already. Says whether it did. */
bool cg_ledger_print(uint64_t key, const struct cg_report *report);

/* A number for a failure, shown or held, that is above all earlier ones. */
unsigned long cg_ledger_tick(void);
/* That of the latest error shown, or zero. */
unsigned long cg_ledger_last_error(void);
/* Whether nothing has failed. */
bool cg_ledger_is_empty(void);

/* False if nothing has been printed. */
bool cg_ledger_last(struct cg_report *report);

/* Prints the counts, and after a bad end an error's first line again. Safe in a signal handler. */
void cg_ledger_close(bool badly);

/* A child answers only for its own failures. */
void cg_ledger_after_fork(void);

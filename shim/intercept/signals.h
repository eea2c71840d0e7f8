/* Handlers for SIGABRT and SIGSEGV, in place only while there is something to lose. Each passes the
 * signal on to what was there, so the process ends just as it would have. */
#pragma once

#include <stdbool.h>

/* For the length of one call; they nest, and each borrow needs a return. */
void cg_signals_borrow(void);
void cg_signals_return(void);

/* For good, once there is a finding. SIGSEGV only if the program may call a NULL function. */
void cg_signals_keep(bool null_call);

void cg_signals_after_fork(void);

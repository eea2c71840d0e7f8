/* A lock that can be given up on. After a fork, or in a signal handler, its holder may never run
 * again, and losing a log line is better than hanging the program. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>

struct cg_lock {
    atomic_uint held; /* Zero, or the generation of the process that took it. */
};

/* One more in each forked child; never zero. */
extern __attribute__((visibility("hidden"))) unsigned cg_generation;

static inline bool cg_try_lock(struct cg_lock *lock)
{
    unsigned none = 0;
    return atomic_compare_exchange_strong_explicit(&lock->held, &none, cg_generation,
                                                   memory_order_acquire, memory_order_relaxed);
}

bool cg_lock_wait(struct cg_lock *lock);

/* False if the lock stayed taken for about a second, and at once if a fork left it taken. */
__attribute__((warn_unused_result)) static inline bool cg_lock(struct cg_lock *lock)
{
    return cg_try_lock(lock) || cg_lock_wait(lock);
}

static inline void cg_unlock(struct cg_lock *lock)
{
    atomic_store_explicit(&lock->held, 0, memory_order_release);
}

void cg_locks_after_fork(void);

/* A lock that can be given up on. After a fork, or in a signal handler, its holder may never run
 * again, and losing a log line is better than hanging the program. */
#pragma once

#include "support/common.h"

#include <stdatomic.h>

struct cg_lock {
    atomic_bool held;
};

bool cg_lock_wait(struct cg_lock *lock);

/* False if the lock stayed taken for about a second. */
__attribute__((warn_unused_result)) static inline bool cg_lock(struct cg_lock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire) || cg_lock_wait(lock);
}

static inline void cg_unlock(struct cg_lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

#include "support/lock.h"

#include <sched.h>

bool cg_lock_wait(struct cg_lock *lock)
{
    for (double deadline = cg_now() + 1; cg_now() < deadline;) {
        sched_yield();
        if (!atomic_exchange_explicit(&lock->held, true, memory_order_acquire))
            return true;
    }
    return false;
}

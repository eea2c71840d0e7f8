#include "support/lock.h"

#include <sched.h>

unsigned cg_generation = 1;

bool cg_lock_wait(struct cg_lock *lock)
{
    for (double deadline = cg_now() + 1; cg_now() < deadline;) {
        unsigned holder = lock->held;
        if (holder && holder != cg_generation)
            break;
        sched_yield();
        if (cg_try_lock(lock))
            return true;
    }
    return false;
}

void cg_locks_after_fork(void)
{
    cg_generation++;
}

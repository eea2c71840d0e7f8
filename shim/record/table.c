/* A cascade of hash tables, each 16 times the one before and mapped on first need. An address has
 * one bucket in each and takes the first free slot. Nothing ever moves, so readers need no lock,
 * and a look-up reads one cache line for each level in use. */
#include "record/table.h"

#include "support/pages.h"

#include <errno.h>
#include <stdlib.h>

#define LEVELS 5
#define SLOTS 4
#define BITS(level) (8 + 4 * (level))
/* A free slot keeps its buffer for the next descriptor, unless it is larger than this. */
#define LARGEST_KEPT 1024

struct bucket {
    _Atomic cg_word addresses[SLOTS]; /* Zero where the slot is free. */
    _Atomic(struct cg_record *) records[SLOTS];
};

struct slot {
    _Atomic cg_word *address;
    _Atomic(struct cg_record *) *record;
};

static _Atomic(struct bucket *) levels[LEVELS];

static struct bucket *bucket_of(struct bucket *table, int level, cg_word address)
{
    return &table[(address * 0x9e3779b97f4a7c15U) >> (64 - BITS(level))];
}

static inline bool find(cg_word address, struct slot *slot)
{
    for (int level = 0; address && level < LEVELS; level++) {
        struct bucket *table = atomic_load_explicit(&levels[level], memory_order_acquire);
        if (!table)
            break;
        struct bucket *bucket = bucket_of(table, level, address);
        for (int i = 0; i < SLOTS; i++) {
            if (atomic_load_explicit(&bucket->addresses[i], memory_order_acquire) == address) {
                *slot = (struct slot){&bucket->addresses[i], &bucket->records[i]};
                return true;
            }
        }
    }
    return false;
}

struct cg_record *cg_table_find(cg_word address)
{
    struct slot slot;
    return find(address, &slot) ? atomic_load_explicit(slot.record, memory_order_acquire) : NULL;
}

static struct bucket *need_level(int level)
{
    struct bucket *table = atomic_load(&levels[level]);
    if (table)
        return table;
    size_t size = sizeof *table << BITS(level);
    struct bucket *fresh = cg_pages(size);
    if (!fresh)
        return NULL;
    if (atomic_compare_exchange_strong(&levels[level], &table, fresh))
        return fresh;
    cg_free_pages(fresh, size);
    return table;
}

static struct cg_record *occupy(struct bucket *bucket, int index)
{
    struct cg_record *record = atomic_load(&bucket->records[index]);
    if (record)
        return record;
    record = calloc(1, sizeof *record);
    if (record) {
        record->settings.grows = true;
        atomic_store(&bucket->records[index], record);
    } else {
        atomic_store(&bucket->addresses[index], 0);
    }
    return record;
}

static struct cg_record *add(cg_word address)
{
    for (int level = 0; address && level < LEVELS; level++) {
        struct bucket *table = need_level(level);
        if (!table)
            break;
        struct bucket *bucket = bucket_of(table, level, address);
        for (int i = 0; i < SLOTS; i++) {
            cg_word vacant = 0;
            if (atomic_load_explicit(&bucket->addresses[i], memory_order_relaxed) == vacant &&
                atomic_compare_exchange_strong(&bucket->addresses[i], &vacant, address))
                return occupy(bucket, i);
        }
    }
    return NULL;
}

struct cg_record *cg_table_claim(cg_word address)
{
    struct cg_record *record = cg_table_find(address);
    if (CG_UNLIKELY(!record)) {
        int saved_errno = errno;
        record = add(address);
        errno = saved_errno;
    }
    return record;
}

void cg_table_remove(cg_word address)
{
    struct slot slot;
    if (!find(address, &slot))
        return;
    struct cg_record *record = atomic_load_explicit(slot.record, memory_order_acquire);
    if (!record || !cg_lock(&record->lock))
        return;
    record->settings.length = 0;
    if (record->settings.capacity > LARGEST_KEPT)
        cg_buffer_free(&record->settings);
    cg_unlock(&record->lock);
    atomic_store_explicit(slot.address, 0, memory_order_release);
}

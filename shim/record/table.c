/* A cascade of hash tables, each 16 times the one before and made on first need. An address has
 * one bucket in each and takes the first free slot. Nothing ever moves, so readers need no lock,
 * and a look-up reads one cache line for each level in use. */
#include "record/table.h"

#include <errno.h>
#include <stdlib.h>

/* A free slot keeps its buffer for the next descriptor, unless it is larger than this. */
#define LARGEST_KEPT 1024

_Atomic(struct cg_bucket *) cg_table[CG_TABLE_LEVELS];

static struct cg_bucket *need_level(int level)
{
    struct cg_bucket *table = atomic_load(&cg_table[level]);
    if (table)
        return table;
    int saved_errno = errno;
    /* From malloc, or a program's leak checker would miss the pointers in it and fail the run. */
    struct cg_bucket *fresh = calloc((size_t)1 << CG_TABLE_BITS(level), sizeof *fresh);
    errno = saved_errno;
    if (!fresh)
        return NULL;
    if (atomic_compare_exchange_strong(&cg_table[level], &table, fresh))
        return fresh;
    free(fresh);
    return table;
}

static struct cg_record *occupy(struct cg_bucket *bucket, int index)
{
    struct cg_record *record = atomic_load(&bucket->records[index]);
    if (record)
        return record;
    int saved_errno = errno;
    record = calloc(1, sizeof *record);
    errno = saved_errno;
    if (record) {
        record->settings = CG_GROWING(record->storage);
        atomic_store(&bucket->records[index], record);
    } else {
        atomic_store(&bucket->addresses[index], 0);
    }
    return record;
}

static struct cg_record *add(cg_word address)
{
    for (int level = 0; address && level < CG_TABLE_LEVELS; level++) {
        struct cg_bucket *table = need_level(level);
        if (!table)
            break;
        struct cg_bucket *bucket = cg_bucket_of(table, level, address);
        for (int i = 0; i < CG_TABLE_SLOTS; i++) {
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
    return record ? record : add(address);
}

void cg_table_remove(cg_word address)
{
    int slot;
    struct cg_bucket *bucket = cg_table_slot(address, &slot);
    struct cg_record *record =
        bucket ? atomic_load_explicit(&bucket->records[slot], memory_order_acquire) : NULL;
    if (!record)
        return;
    if (record->settings.capacity > LARGEST_KEPT && cg_lock(&record->lock)) {
        cg_buffer_free(&record->settings);
        record->settings = CG_GROWING(record->storage);
        cg_unlock(&record->lock);
    }
    cg_record_clear(record);
    atomic_store_explicit(&bucket->addresses[slot], 0, memory_order_release);
}

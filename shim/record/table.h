/* The record of each live descriptor, by address. No operation waits on another descriptor, and
 * memory is reused, so a steady cycle of create and destroy allocates nothing. */
#pragma once

#include "record/call.h"
#include "support/buffer.h"
#include "support/lock.h"

struct cg_record {
    struct cg_lock lock;       /* Only contended when threads share one descriptor. */
    struct cg_buffer settings; /* A run of struct cg_call. */
    /* The last setting, if it is plain words in `storage`: memory that is never freed, and so can
     * be overwritten with no lock. */
    _Atomic(struct cg_call *) plain;
    cg_word storage[24];
};

#define CG_TABLE_LEVELS 5
#define CG_TABLE_SLOTS 4
#define CG_TABLE_BITS(level) (8 + 4 * (level))

struct cg_bucket {
    _Atomic cg_word addresses[CG_TABLE_SLOTS]; /* Zero where the slot is free. */
    _Atomic(struct cg_record *) records[CG_TABLE_SLOTS];
};

extern __attribute__((visibility("hidden"))) _Atomic(struct cg_bucket *) cg_table[CG_TABLE_LEVELS];

static inline struct cg_bucket *cg_bucket_of(struct cg_bucket *table, int level, cg_word address)
{
    return &table[(address * 0x9e3779b97f4a7c15U) >> (64 - CG_TABLE_BITS(level))];
}

/* The bucket that holds an address, or NULL. */
static inline struct cg_bucket *cg_table_slot(cg_word address, int *slot)
{
    for (int level = 0; address && level < CG_TABLE_LEVELS; level++) {
        struct cg_bucket *table = atomic_load_explicit(&cg_table[level], memory_order_acquire);
        if (!table)
            break;
        struct cg_bucket *bucket = cg_bucket_of(table, level, address);
        for (*slot = 0; *slot < CG_TABLE_SLOTS; ++*slot)
            if (atomic_load_explicit(&bucket->addresses[*slot], memory_order_acquire) == address)
                return bucket;
    }
    return NULL;
}

static inline struct cg_record *cg_table_find(cg_word address)
{
    int slot;
    struct cg_bucket *bucket = cg_table_slot(address, &slot);
    return bucket ? atomic_load_explicit(&bucket->records[slot], memory_order_acquire) : NULL;
}

static inline void cg_record_clear(struct cg_record *record)
{
    atomic_store_explicit(&record->plain, NULL, memory_order_relaxed);
    record->settings.length = 0;
}

/* Finds the record or adds an empty one. NULL if memory is short. */
struct cg_record *cg_table_claim(cg_word address);

void cg_table_remove(cg_word address);

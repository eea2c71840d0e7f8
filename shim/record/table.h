/* The record of each live descriptor, by address. No operation waits on another descriptor, and
 * memory is reused, so a steady cycle of create and destroy allocates nothing. */
#pragma once

#include "api/api.h"
#include "support/buffer.h"
#include "support/lock.h"

struct cg_record {
    struct cg_lock lock;       /* Only contended when threads share one descriptor. */
    struct cg_buffer settings; /* A run of struct cg_call. */
};

struct cg_record *cg_table_find(cg_word address);

/* Finds the record or adds an empty one. NULL if memory is short. */
struct cg_record *cg_table_claim(cg_word address);

void cg_table_remove(cg_word address);

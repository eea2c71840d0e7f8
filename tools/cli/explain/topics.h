/* All that explain can say. topics.py writes the tables. */
#pragma once

#include "support/buffer.h"

struct cg_topic {
    const char *page;
    const char *brief; /* Its entry in a list, with no last newline. */
};

/* One name of a topic, under one numbering. */
struct cg_key {
    const char *name;
    const char *source; /* Whose status it is, as in "cuDNN 9". NULL for a code. */
    int number;
    const struct cg_topic *topic;
};

/* The codes come first, a topic's keys are adjacent, and the last has no name. */
extern const struct cg_key cg_keys[];

/* A name's letters and digits in lower case, which is all that has to match. */
struct cg_spelling {
    char whole[CG_NAME];
    size_t prefix; /* The length of "cudnnstatus" or "cudaerror" at its start. */
};

struct cg_spelling cg_spelling_of(const char *name, size_t length);

/* Appends the names nearest to an unknown one, as "a, b or c". False if none is near. */
bool cg_add_suggestions(struct cg_buffer *text, const char *unknown);

/* The CUDNNGUARD_ variables, which `cudnnguard run` also offers as flags. */
#pragma once

#include "support/buffer.h"

enum cg_log { CG_LOG_ERRORS, CG_LOG_CALLS, CG_LOG_OFF };

enum cg_fallback_mode { CG_FALLBACK_OFF, CG_FALLBACK_ON, CG_FALLBACK_FORCE };

/* What the fallback computes. */
enum cg_operation {
    CG_CONV,
    CG_BATCHNORM,
    CG_RNN,
    CG_POOL,
    CG_SOFTMAX,
    CG_ACTIVATION,
    CG_ADD,
    CG_OPERATIONS,
};
extern const char cg_operation_names[CG_OPERATIONS][12];

struct cg_settings {
    enum cg_fallback_mode fallback;
    unsigned operations; /* A bit for each that the fallback may take over. */
    enum cg_log log;
    bool json, sync;
    int64_t hang_timeout_ms; /* Zero for none. */
    char log_file[CG_PATH];  /* With its % patterns; empty for standard error. */
    char filter[CG_PATH];
    char report_dir[CG_PATH]; /* Absolute, so that a change of folder does not move it; or empty. */
};

/* CG_OPERATIONS stands for any. */
static inline bool cg_wants_fallback(const struct cg_settings *settings,
                                     enum cg_operation operation)
{
    return settings->fallback &&
           (operation == CG_OPERATIONS || settings->operations >> operation & 1);
}

struct cg_variable {
    const char *name, *flag;
    const char *accepted; /* Completes "it takes ...". */
    const char *help;
    bool (*parse)(struct cg_settings *settings, const char *value);
};

#define CG_VARIABLES 8
extern const struct cg_variable cg_variables[CG_VARIABLES];

/* False, with `settings` unchanged, for a value that the variable does not take. */
bool cg_settings_set(struct cg_settings *settings, const struct cg_variable *variable,
                     const char *value);

/* Reads an environment block. Each bad entry is one call of `warn`, after all good ones count. */
void cg_settings_read(struct cg_settings *settings, char *const *environment,
                      void (*warn)(const char *message));

bool cg_filter_passes(const char *filter, const char *function);

/* Fills in %p, %h, %r and %%. */
void cg_expand_log_file(struct cg_buffer *path, const char *pattern);

/* This process's rank in a distributed job, or -1. */
int cg_rank(void);

/* The file that CUDNNGUARD_LOG_FILE names. Other processes may be appending to it too. */
#pragma once

#include "support/common.h"

#define CG_LOG_FILE_BUSY (-1)

/* Opens it if need be, and appends whole lines that no other's can come between. `pattern` is the
 * setting. Returns zero, an errno, or CG_LOG_FILE_BUSY if only this write has failed. */
int cg_log_file_append(const char *pattern, const char *lines, size_t length);

/* As it was opened. */
const char *cg_log_file_path(void);

/* Whether it is a regular file, and not the program's standard output or error, so that the moment
 * of a write changes nothing of what it holds. */
bool cg_log_file_is_private(void);

void cg_log_file_after_fork(const char *pattern);

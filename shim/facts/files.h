/* Small text files, and finding them. All of it allocates. */
#pragma once

#include "support/common.h"

#include <glob.h>

/* `root` is literal, and `below` a pattern that may hold braces. Needs globfree if it is true. */
bool cg_glob(glob_t *matches, const char *root, const char *below);

/* The first match. False also if its path does not fit. */
bool cg_glob_first(char path[CG_PATH], const char *root, const char *below);

/* The first 256 KiB of the first match, to be freed; or NULL. */
char *cg_read_text(const char *root, const char *below);

/* As a shell would find it. */
bool cg_find_command(char path[CG_PATH], const char *command);

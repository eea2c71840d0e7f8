#pragma once

#include "facts/facts.h"

/* Reads a message of glibc's loader. It is CG_LOAD_UNRELATED unless it is about one of NVIDIA's
 * libraries, or `any_library` is set because cuDNN itself did the loading. */
void cg_parse_load_error(struct cg_load_error *error, const char *message, bool any_library);

/* A quick test that lets nearly all other messages pass unparsed. */
bool cg_may_concern_nvidia(const char *message);

bool cg_is_nvidia_library(const char *path);

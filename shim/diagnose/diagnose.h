/* From facts to a finding. Nothing in this folder does I/O or calls CUDA. */
#pragma once

#include "diagnose/finding.h"
#include "facts/facts.h"

/* Fills a zeroed finding, with CG_UNEXPLAINED if no rule fits. */
void cg_diagnose(const struct cg_facts *facts, struct cg_finding *finding);

/* The families of rules, in the order that they are tried. Each returns false, and writes at most
 * `ruled_out`, if it cannot explain the failure. */
bool cg_diagnose_mixed(const struct cg_facts *facts, struct cg_finding *finding);
bool cg_diagnose_missing(const struct cg_facts *facts, struct cg_finding *finding);
bool cg_diagnose_version(const struct cg_facts *facts, struct cg_finding *finding);
bool cg_diagnose_driver(const struct cg_facts *facts, struct cg_finding *finding);
bool cg_diagnose_arguments(const struct cg_facts *facts, struct cg_finding *finding);

#include "report/case.h"

#include "diagnose/diagnose.h"
#include "record/capture.h"
#include "support/pages.h"

struct cg_case *cg_new_case(void)
{
    return cg_pages(sizeof(struct cg_case));
}

void cg_free_case(struct cg_case *it)
{
    if (it)
        cg_free_pages(it, sizeof *it);
}

struct cg_buffer cg_case_room(struct cg_case *it)
{
    return cg_buffer_on((char *)it->snapshots, sizeof it->snapshots, false);
}

void cg_set_moment(struct cg_case *it, const struct cg_call *call, const struct cg_moment *moment)
{
    struct cg_buffer room = cg_case_room(it);
    it->facts.failure.call = cg_copy_call(&room, call);
    it->facts.moment = *moment;
    it->facts.moment.query = cg_copy_call(&room, moment->query);
}

void cg_judge(struct cg_case *it)
{
    const struct cg_failure *failure = &it->facts.failure;
    memset(&it->report.finding, 0, sizeof it->report.finding);
    memset(&it->aside, 0, sizeof it->aside);
    cg_diagnose(&it->facts, &it->report.finding);
    cg_diagnose_aside(&it->facts, &it->report.finding, &it->aside);
    it->report.line = it->facts.ending.line;

    bool succeeded = failure->kind == CG_NO_PLAN || failure->kind == CG_FAULT_FOUND;
    cg_word result = succeeded ? 0 : (cg_word)failure->status;
    bool returned = succeeded || failure->kind == CG_CALL_FAILED || it->facts.hang.polls;
    if (failure->call)
        cg_report_call(&it->report, failure->call, returned ? &result : NULL);
}

bool cg_has_new_aside(struct cg_case *const *cases, size_t index)
{
    const char *summary = cases[index]->aside.summary;
    for (size_t i = 0; i < index; i++)
        if (cg_equal(cases[i]->aside.summary, summary) ||
            cg_equal(cases[i]->report.finding.summary, summary))
            return false;
    return *summary;
}

void cg_report_aside(struct cg_report *report, const struct cg_case *it)
{
    memset(report, 0, sizeof *report);
    report->finding = it->aside;
    report->stamp = it->report.stamp;
}

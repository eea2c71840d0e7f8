/* The functions of cudnnguard.h. */
#include "config.h"
#include "cudnnguard.h"
#include "fallback/takeover.h"
#include "intercept/held.h"
#include "intercept/ledger.h"
#include "intercept/process.h"
#include "support/pages.h"

#include <errno.h>

CG_EXPORT const char *cudnnguard_version(void)
{
    return CG_PROJECT_VERSION;
}

CG_EXPORT size_t cudnnguard_last_finding(char *buffer, size_t size, cudnnguard_format format)
{
    int saved_errno = errno;
    struct {
        struct cg_report report;
        char text[CG_LONGEST_REPORT];
    } *work = cg_pages(sizeof *work);
    struct cg_buffer text = {.data = ""};
    if (work && cg_ledger_last(&work->report)) {
        text = CG_FIXED(work->text);
        cg_add_report(&text, &work->report, (struct cg_format){.json = format == CUDNNGUARD_JSON});
    }
    if (buffer && size)
        cg_copy_part(buffer, size, text.data, text.length);
    if (work)
        cg_free_pages(work, sizeof *work);
    errno = saved_errno;
    return text.length;
}

CG_EXPORT int cudnnguard_explain(void)
{
    int saved_errno = errno;
    cg_start();
    int count = cg_held_release();
    errno = saved_errno;
    return count;
}

CG_EXPORT int cudnnguard_save_report(const char *path)
{
    int saved_errno = errno;
    cg_start();
    int error = path && *path ? cg_ledger_save_as(path) : EINVAL;
    errno = saved_errno;
    return error;
}

CG_EXPORT unsigned long long cudnnguard_fallback_count(const char *op)
{
    unsigned long long count = 0;
    for (size_t i = 0; i < CG_OPERATIONS; i++)
        if (!op || cg_equal(op, cg_operation_names[i]))
            count += cg_takeover_count((enum cg_operation)i);
    return count;
}

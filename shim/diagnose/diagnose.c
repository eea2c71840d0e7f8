#include "diagnose/diagnose.h"

#include "diagnose/advice.h"

static void leave_unexplained(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_failure *failure = &facts->failure;
    const struct cg_function *function = failure->function;
    if (function && failure->kind == CG_CALL_FAILED) {
        cg_conclude(finding, CG_UNEXPLAINED, CG_UNKNOWN, "%s failed with %s, and no rule says why",
                    function->name, cg_status_name(function, failure->status));
    } else if (function) {
        cg_conclude(finding, CG_UNEXPLAINED, CG_UNKNOWN,
                    "the process was ended inside %s, and no rule says why", function->name);
    } else {
        cg_conclude(finding, CG_UNEXPLAINED, CG_UNKNOWN, "%s did not load, and no rule says why",
                    cg_base_name(failure->load.file));
    }
    cg_say_load_error(facts, finding);
    cg_say_file(finding, &facts->cudnn);
    cg_say_file(finding, &facts->runtime);
    cg_say_driver(facts, finding);
    if (cg_status_of(failure) == CG_STATUS_BAD_PARAM)
        cg_say(&finding->ruled_out, "a missing library or driver: cuDNN refused an argument, by a "
                                    "rule that we do not know");
    else if (facts->driver.cuda && !finding->ruled_out.length)
        cg_say(&finding->ruled_out, "a missing or stub driver");
    else if (failure->kind == CG_CALL_FAILED && !finding->ruled_out.length)
        cg_say(&finding->ruled_out, "a missing %s: it is loaded, and has this function",
               function ? cg_library_title(cg_family_of(function)->library) : "library");

    if (function && cg_family_of(function)->library == CG_CUDNN &&
        cg_family_of(function)->major >= 9)
        cg_say(&finding->fixes, "have cuDNN name the check that failed: CUDNN_LOGLEVEL_DBG=1");
    cg_say(&finding->fixes, "see the calls that led here: CUDNNGUARD_LOG=calls");
}

void cg_diagnose(const struct cg_facts *facts, struct cg_finding *finding)
{
    static bool (*const families[])(const struct cg_facts *, struct cg_finding *) = {
        cg_diagnose_mixed,  cg_diagnose_missing,   cg_diagnose_version,
        cg_diagnose_driver, cg_diagnose_arguments,
    };
    for (size_t i = 0; i < CG_COUNT(families); i++)
        if (families[i](facts, finding))
            return;
    leave_unexplained(facts, finding);
}

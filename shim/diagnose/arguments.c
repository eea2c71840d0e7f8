#include "diagnose/arguments.h"

#include "diagnose/advice.h"
#include "diagnose/diagnose.h"

#include <fnmatch.h>

static const struct cg_rule *const rule_lists[] = {
    cg_common_rules, cg_tensor_rules, cg_convolution_rules, cg_pooling_rules, cg_rnn_data_rules,
};

static bool applies(const struct cg_rule *rule, const struct cg_function *function)
{
    for (const char *rest = rule->functions; *rest; rest += strspn(rest, " ")) {
        char glob[CG_FUNCTION_NAME];
        size_t length = strcspn(rest, " ");
        cg_copy_part(glob, sizeof glob, rest, length);
        if (fnmatch(glob, function->name, 0) == 0)
            return true;
        rest += length;
    }
    return false;
}

bool cg_check_arguments(const struct cg_check *check, enum cg_status_class status)
{
    for (size_t i = 0; i < CG_COUNT(rule_lists); i++) {
        for (const struct cg_rule *rule = rule_lists[i]; rule->name; rule++) {
            bool wanted = status == CG_STATUS_OK ? !(rule->statuses & CG_UNEVEN)
                                                 : rule->statuses & 1U << status;
            if (wanted && applies(rule, cg_function_of(check->call)) && rule->is_broken(check)) {
                check->finding->rule = rule->name;
                return true;
            }
        }
    }
    return false;
}

bool cg_diagnose_arguments(const struct cg_facts *facts, struct cg_finding *finding)
{
    const struct cg_failure *failure = &facts->failure;
    enum cg_status_class status = cg_status_of(failure);
    if (!failure->call || status == CG_STATUS_OK)
        return false;
    struct cg_check check = {failure->call, cg_family_of(failure->function), facts->cudnn.version,
                             finding};
    if (!cg_check_arguments(&check, status))
        return false;
    cg_say_file(finding, &facts->cudnn);
    if (finding->code == CG_BAD_PARAM && finding->confidence == CG_PROVEN &&
        !finding->version_matters)
        cg_say(&finding->ruled_out, "the installation: reinstalling cuDNN will not help");
    return true;
}

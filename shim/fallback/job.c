#include "fallback/job.h"

#include "record/capture.h"
#include "record/table.h"

static atomic_uint made_up_sizes;

const struct cg_call *cg_snapshot(struct cg_job *job)
{
    /* `room` starts on storage that holds the arguments themselves, so this cannot fail. */
    if (!job->call)
        job->call = cg_capture(&job->room, job->function, job->words, CG_CAPTURE_FAILURE);
    return job->call;
}

int cg_place_of(const struct cg_function *function, const char *globs)
{
    for (int i = 0; i < function->param_count; i++)
        if (cg_name_fits(globs, cg_params_of(function)[i].name))
            return i;
    return -1;
}

cg_word cg_word_of(const struct cg_job *job, const char *globs)
{
    int place = cg_place_of(job->function, globs);
    return place < 0 ? 0 : job->words[place];
}

bool cg_is_named(const struct cg_job *job, const char *globs)
{
    return cg_name_fits(globs, job->function->name);
}

bool cg_is_forced(const struct cg_job *job)
{
    return job->host->settings->fallback == CG_FALLBACK_FORCE;
}

int cg_ask_cudnn(struct cg_job *job)
{
    if (!job->barred && !job->asked) {
        job->asked = true;
        job->refusal =
            (struct cg_refusal){job->function, job->host->invoke(job->function, job->words)};
    }
    return job->refusal.status;
}

int cg_query(struct cg_job *job, const char *name, const cg_word *words)
{
    const struct cg_function *function = cg_function_named(cg_family_of(job->function), name);
    int status = function ? job->host->invoke(function, words) : -1;
    if (status > 0) {
        job->host->drop_error_text();
        job->text_lost = job->asked;
    }
    return status;
}

void cg_bar(struct cg_job *job, struct cg_refusal refusal, const char *reason)
{
    if (job->barred)
        return;
    job->barred = true;
    job->refusal = refusal;
    job->bar_reason = reason;
}

int cg_decline(struct cg_job *job, const char *why)
{
    job->declined = why;
    enum cg_status_class class = cg_classify(job->function, job->refusal.status);
    /* A call that cuDNN turned down did nothing, so it can be repeated for its error text. */
    if (job->text_lost && (class == CG_STATUS_BAD_PARAM || class == CG_STATUS_NOT_SUPPORTED))
        job->asked = job->text_lost = false;
    return cg_ask_cudnn(job);
}

int cg_stand_in(struct cg_job *job)
{
    if (job->asked && job->refusal.status) {
        job->host->study(cg_snapshot(job), job->refusal.status);
        job->host->drop_error_text();
    }
    return 0;
}

bool cg_blames_program(const struct cg_job *job)
{
    return job->asked && cg_classify(job->function, job->refusal.status) == CG_STATUS_BAD_PARAM;
}

struct cg_refusal cg_unsupported(const struct cg_job *job)
{
    return (struct cg_refusal){NULL, cg_family_of(job->function)->major < 9 ? 9 : 3000};
}

struct cg_descriptor cg_live_descriptor(cg_word address, struct cg_buffer *room)
{
    struct cg_descriptor descriptor = {.address = address};
    struct cg_record *record = cg_table_find(address);
    if (!record || !cg_lock(&record->lock))
        return descriptor;
    room->length = 0;
    char *copy = record->settings.length ? cg_buffer_extend(room, record->settings.length) : NULL;
    if (copy) {
        descriptor.settings = memcpy(copy, record->settings.data, record->settings.length);
        descriptor.size = record->settings.length;
    }
    cg_unlock(&record->lock);
    return descriptor;
}

const struct cg_call *cg_good_setting(const struct cg_descriptor *descriptor)
{
    const struct cg_call *setting = cg_main_setting(descriptor);
    return setting && !setting->failed ? setting : NULL;
}

void cg_note_made_up_size(enum cg_operation operation)
{
    atomic_fetch_or(&made_up_sizes, 1U << operation);
}

bool cg_has_made_up_size(enum cg_operation operation)
{
    return made_up_sizes >> operation & 1;
}

#include "report/save.h"

#include "report/document.h"
#include "report/log.h"
#include "support/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

struct work {
    struct cg_report spare;
    char temporary[2 * CG_PATH];
    char text[(size_t)64 << 20];
};

static char own_path[2 * CG_PATH];
static atomic_bool warned;

static struct cg_origin own_origin(void)
{
    struct cg_origin origin = {"unknown", getpid(), cg_rank()};
    struct utsname names;
    if (uname(&names) == 0)
        CG_COPY(origin.host, names.nodename);
    return origin;
}

static int replace_file(const char *path, struct work *work, const struct cg_buffer *text)
{
    struct cg_stamp now = cg_stamp_now();
    if (!CG_FORMAT(work->temporary, "%s.%d-%ld.tmp", path, now.thread, now.time.tv_nsec))
        return ENAMETOOLONG;
    /* O_EXCL follows no link that another user has put in a shared folder. */
    int file = open(work->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    int error = cg_write_quietly(file, text->data, text->length);
    if (close(file) != 0 && !error)
        error = errno;
    if (!error && rename(work->temporary, path) != 0)
        error = errno;
    if (error)
        unlink(work->temporary);
    return error;
}

int cg_save_as(const char *path, struct cg_case *const *cases, size_t count)
{
    struct work *work = cg_pages(sizeof *work);
    if (!work)
        return ENOMEM;
    struct cg_buffer text = CG_FIXED(work->text);
    struct cg_origin origin = own_origin();
    cg_add_document(&text, &origin, cases, count, &work->spare);
    int error = text.cut ? EFBIG : replace_file(path, work, &text);
    cg_free_pages(work, sizeof *work);
    return error;
}

/* The time keeps apart containers that share a host name and a process id. */
static void choose_path(const char *folder)
{
    struct cg_origin origin = own_origin();
    struct cg_stamp now = cg_stamp_now();
    struct cg_buffer path = CG_FIXED(own_path);
    for (char *slash; (slash = strchr(origin.host, '/'));)
        *slash = '_';
    cg_addf(&path, "%s/cudnnguard-", folder);
    if (origin.rank >= 0)
        cg_addf(&path, "rank%d-", origin.rank);
    cg_addf(&path, "%s-%d-%lld%06ld.json", origin.host, origin.process, (long long)now.time.tv_sec,
            now.time.tv_nsec / 1000);
}

static void make_folders(void)
{
    for (char *slash = own_path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(own_path, 0777);
        *slash = '/';
    }
}

void cg_save(struct cg_case *const *cases, size_t count)
{
    const char *folder = cg_log_settings()->report_dir;
    if (!*folder || !count)
        return;
    if (!*own_path)
        choose_path(folder);
    int error = cg_save_as(own_path, cases, count);
    if (error == ENOENT) {
        make_folders();
        error = cg_save_as(own_path, cases, count);
    }
    if (error && !atomic_exchange(&warned, true)) {
        char message[CG_PATH + 128];
        CG_FORMAT(message, "cannot save a report in %s (%s)", folder, strerror(error));
        cg_log_warn(message);
    }
}

void cg_save_after_fork(void)
{
    *own_path = '\0';
}

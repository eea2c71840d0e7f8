#include "report/save.h"

#include "report/document.h"
#include "report/log.h"
#include "support/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct work {
    struct cg_report spare;
    char name[CG_PATH];
    char text[(size_t)64 << 20];
};

static char own_path[2 * CG_PATH];
static atomic_bool warned;

/* As the kernel's fs.protected_symlinks, which may be off: in a folder that all may write to,
 * another user's link could send the report anywhere. */
static bool is_planted(int folder, const struct stat *link)
{
    struct stat status;
    return link->st_uid != geteuid() && link->st_uid != 0 &&
           (fstat(folder, &status) != 0 ||
            (status.st_mode & S_IWOTH && status.st_uid != link->st_uid));
}

/* Returns a descriptor, or errno negated. */
static int enter(int folder, const char *name, bool create)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    struct stat status;
    if (create && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 &&
        mkdirat(folder, name, 0777) != 0 && errno != EEXIST)
        return -errno;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -errno;
    bool link = S_ISLNK(status.st_mode);
    if (link && is_planted(folder, &status))
        return -ELOOP;
    int next = openat(folder, name, link ? flags : flags | O_NOFOLLOW);
    return next < 0 ? -errno : next;
}

/* The folder that a path's file is in, likewise. */
static int open_folder(const char *path, struct work *work, bool create)
{
    int folder = enter(AT_FDCWD, *path == '/' ? "/" : ".", false);
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        if (slash == path)
            continue;
        cg_copy_part(work->name, sizeof work->name, path, (size_t)(slash - path));
        int next = enter(folder, work->name, create);
        close(folder);
        folder = next;
    }
    return folder;
}

static int replace_file(int folder, const char *name, struct work *work,
                        const struct cg_buffer *text)
{
    struct cg_stamp now = cg_stamp_now();
    CG_FORMAT(work->name, "%.200s.%d-%ld.tmp", name, now.thread, now.time.tv_nsec);
    /* Neither O_EXCL nor a rename follows a link that is in the file's place. */
    int file = openat(folder, work->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    int error = cg_write_quietly(file, text->data, text->length);
    if (close(file) != 0 && !error)
        error = errno;
    if (!error && renameat(folder, work->name, folder, name) != 0)
        error = errno;
    if (error)
        unlinkat(folder, work->name, 0);
    return error;
}

static int save(const char *path, bool create, struct cg_case *const *cases, size_t count)
{
    struct work *work = cg_pages(sizeof *work);
    if (!work)
        return ENOMEM;
    int cancel_state;
    /* The wrapped call may be no cancellation point, but open() is. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct cg_buffer text = CG_FIXED(work->text);
    struct cg_origin origin = cg_own_origin();
    cg_add_document(&text, &origin, NULL, cases, count, &work->spare);
    int folder = text.cut ? -EFBIG : open_folder(path, work, create);
    int error = folder < 0 ? -folder : replace_file(folder, cg_base_name(path), work, &text);
    if (folder >= 0)
        close(folder);
    cg_free_pages(work, sizeof *work);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

int cg_save_as(const char *path, struct cg_case *const *cases, size_t count)
{
    return save(path, false, cases, count);
}

/* The time keeps apart containers that share a host name and a process id. */
static void choose_path(const char *folder)
{
    struct cg_origin origin = cg_own_origin();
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

void cg_save(struct cg_case *const *cases, size_t count)
{
    const char *folder = cg_log_settings()->report_dir;
    if (!*folder || !count)
        return;
    if (!*own_path)
        choose_path(folder);
    int error = save(own_path, true, cases, count);
    if (error && !atomic_exchange(&warned, true)) {
        char message[CG_PATH + 128];
        CG_FORMAT(message, "cannot save a report in %s (%s)", folder,
                  error == ELOOP ? "its path has a link that another user made, or a loop"
                                 : strerror(error));
        cg_log_warn(message);
    }
}

void cg_save_after_fork(void)
{
    *own_path = '\0';
}

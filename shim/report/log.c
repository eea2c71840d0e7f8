#include "report/log.h"

#include "support/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above what most programs use, so that theirs are numbered as they would be without us. */
#define FIRST_DESCRIPTOR 512
#define PATIENCE_MS 1000

static struct cg_settings settings;
static bool stderr_closed;

static struct {
    struct cg_lock lock;
    char path[2 * CG_PATH]; /* Absolute, once it has been opened. */
    int descriptor;
    bool open;
    atomic_bool failed;
    dev_t device;
    ino_t inode;
} file;

int cg_write_quietly(int descriptor, const char *data, size_t length)
{
    sigset_t ours, before, pending;
    sigemptyset(&ours);
    sigaddset(&ours, SIGPIPE);
    sigaddset(&ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    sigemptyset(&pending);
    if (sigismember(&before, SIGPIPE) || sigismember(&before, SIGXFSZ))
        sigpending(&pending);

    int error = 0;
    while (length && !error) {
        ssize_t written = write(descriptor, data, length);
        if (written > 0) {
            data += written;
            length -= (size_t)written;
        } else if (written == 0) {
            error = EIO;
        } else if (errno != EINTR) {
            error = errno;
        }
        if (error == EAGAIN && poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, PATIENCE_MS) > 0)
            error = 0;
    }
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigemptyset(&ours);
        sigaddset(&ours, raised);
        sigtimedwait(&ours, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void cg_write_to_stderr(const struct cg_buffer *entry)
{
    if (!stderr_closed)
        cg_write_quietly(STDERR_FILENO, entry->data, entry->length);
}

/* The program may have closed our descriptor, and opened a file of its own under that number. */
static bool still_ours(void)
{
    struct stat status;
    return file.open && fstat(file.descriptor, &status) == 0 && status.st_dev == file.device &&
           status.st_ino == file.inode;
}

static int open_file(void)
{
    if (!*file.path) {
        /* Absolute, so that a later change of folder does not move the log. */
        struct cg_buffer path = CG_FIXED(file.path);
        if (*settings.log_file != '/' && getcwd(file.path, CG_PATH)) {
            path.length = strlen(file.path);
            cg_add(&path, "/");
        }
        cg_expand_log_file(&path, settings.log_file);
    }
    int descriptor =
        open(file.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
    if (descriptor < 0)
        return errno;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR);
    if (moved >= 0) {
        close(descriptor);
        descriptor = moved;
    }
    struct stat status = {0};
    fstat(descriptor, &status);
    file.descriptor = descriptor;
    file.device = status.st_dev;
    file.inode = status.st_ino;
    file.open = true;
    return 0;
}

static bool write_to_file(const struct cg_buffer *entry)
{
    if (file.failed || !cg_lock(&file.lock))
        return false;
    int error = still_ours() ? 0 : open_file();
    int descriptor = file.descriptor;
    cg_unlock(&file.lock);
    if (!error)
        error = cg_write_quietly(descriptor, entry->data, entry->length);
    if (error && !atomic_exchange(&file.failed, true)) {
        char message[CG_PATH + 128];
        CG_FORMAT(message, "cannot write to %s (%s); findings go to standard error, calls nowhere",
                  file.path, strerror(error));
        cg_log_warn(message);
    }
    return !error;
}

void cg_log_write(const struct cg_buffer *entry, bool vital)
{
    int saved_errno = errno, cancel_state;
    /* The wrapped call may be no cancellation point, but write() is. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (settings.log != CG_LOG_OFF && (!*settings.log_file || (!write_to_file(entry) && vital)))
        cg_write_to_stderr(entry);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

bool cg_log_is_stderr(void)
{
    return !*settings.log_file || file.failed;
}

bool cg_wants_colour(int descriptor)
{
    int saved_errno = errno;
    bool colour = !*cg_getenv_or("NO_COLOR", "") && !cg_equal(cg_getenv_or("TERM", ""), "dumb") &&
                  isatty(descriptor);
    errno = saved_errno;
    return colour;
}

struct cg_format cg_log_format(void)
{
    return (struct cg_format){settings.json, !settings.json && cg_log_is_stderr() &&
                                                 cg_wants_colour(STDERR_FILENO)};
}

void cg_log_warn(const char *message)
{
    char storage[2 * CG_PATH];
    struct cg_buffer entry = CG_FIXED(storage);
    cg_add_warning(&entry, message, cg_log_format());
    if (!entry.cut)
        cg_log_write(&entry, true);
}

static void read_settings(void)
{
    int saved_errno = errno;
    cg_settings_read(&settings, environ, cg_log_warn);
    errno = saved_errno;
}

const struct cg_settings *cg_log_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}

void cg_log_note_stderr(void)
{
    int saved_errno = errno;
    stderr_closed = fcntl(STDERR_FILENO, F_GETFD) < 0;
    errno = saved_errno;
}

void cg_log_after_fork(void)
{
    cg_unlock(&file.lock);
    if (!strstr(settings.log_file, "%p"))
        return;
    if (still_ours())
        close(file.descriptor);
    file.open = false;
    file.failed = false;
    *file.path = '\0';
}

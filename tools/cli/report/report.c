/* cudnnguard report: judges the facts in saved reports anew. */
#include "cli.h"
#include "config.h"
#include "load.h"
#include "report/escape.h"
#include "report/log.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#if CG_USE_JANSSON

#define EXIT_UNREADABLE 2

static void print_finding(const struct cg_report *report, void *context)
{
    static char storage[CG_LONGEST_REPORT];
    struct cg_buffer text = CG_FIXED(storage);
    cg_add_report(&text, report, *(const struct cg_format *)context);
    fputs(storage, stdout);
}

static void print_title(const struct cg_loaded *report, const char *path)
{
    char raw[2 * CG_PATH], shown[8 * CG_PATH];
    struct cg_buffer title = CG_FIXED(raw), line = CG_FIXED(shown);
    cg_addf(&title, "%s: ", path);
    if (report->origin.rank >= 0)
        cg_addf(&title, "rank %d, ", report->origin.rank);
    cg_addf(&title, "process %d on %s%s", report->origin.process, report->origin.host,
            report->count ? "" : ", with no finding");
    cg_add_printable(&line, raw, title.length);
    puts(shown);
}

static bool show_file(const char *path, struct cg_format format)
{
    static struct cg_report spare;
    struct cg_loaded report;
    bool whole = cg_load_report(&report, path);
    if (whole && !format.json)
        print_title(&report, path);
    if (whole)
        cg_each_finding(report.cases, report.count, &spare, print_finding, &format);
    else
        cg_fail(0, "cannot read %s: %s", path, report.problem);
    cg_unload_report(&report);
    return whole;
}

static int is_report_name(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD) == 0;
}

static bool show_folder(const char *folder, struct cg_format format)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_report_name, versionsort);
    bool whole = count > 0;
    if (!whole)
        cg_fail(0, "cannot read %s: %s", folder,
                count ? strerror(errno) : "it holds no report (*.json)");
    for (int i = 0; i < count; i++) {
        char path[2 * CG_PATH];
        CG_FORMAT(path, "%s/%s", folder, entries[i]->d_name);
        whole &= show_file(path, format);
        free(entries[i]);
    }
    free(entries);
    return whole;
}

int cg_command_report(char **arguments)
{
    struct cg_format format = {.colour = cg_wants_colour(STDOUT_FILENO)};
    char **paths = arguments;
    size_t count = 0;
    for (bool flags = true; *arguments; arguments++) {
        if (!flags || **arguments != '-') {
            paths[count++] = *arguments;
        } else if (cg_equal(*arguments, "--json")) {
            format = (struct cg_format){.json = true};
        } else if (cg_name_fits("--help -h", *arguments)) {
            cg_print_help();
            return cg_finish_output();
        } else if (cg_equal(*arguments, "--")) {
            flags = false;
        } else {
            return cg_fail(EXIT_USAGE, "unknown flag '%s': report takes only --json", *arguments);
        }
    }
    if (!count)
        return cg_fail(EXIT_USAGE,
                       "no report given: expected a file, or the folder of CUDNNGUARD_REPORT_DIR");
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        bool folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        whole &= (folder ? show_folder : show_file)(paths[i], format);
    }
    int status = cg_finish_output();
    return whole ? status : EXIT_UNREADABLE;
}

#else

int cg_command_report(char **arguments)
{
    (void)arguments;
    return cg_fail(
        EXIT_USAGE,
        "this build cannot read reports: install jansson (libjansson-dev) and build again");
}

#endif

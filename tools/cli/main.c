#include "cli.h"
#include "config.h"
#include "probe/probe.h"
#include "report/escape.h"
#include "support/settings.h"

#include <errno.h>

int cg_fail(int status, const char *format, ...)
{
    char raw[2 * CG_PATH], shown[4 * CG_PATH];
    struct cg_buffer message = CG_FIXED(raw), line = CG_FIXED(shown);
    va_list arguments;
    va_start(arguments, format);
    cg_vaddf(&message, format, arguments);
    va_end(arguments);
    cg_add_printable(&line, raw, message.length);
    fprintf(stderr, "cudnnguard: %s\n", shown);
    return status;
}

int cg_finish_output(void)
{
    return fflush(stdout) == 0 ? 0 : cg_fail(1, "cannot write the output: %s", strerror(errno));
}

void cg_print_help(void)
{
    fputs("Explains why a CUDA or cuDNN call failed.\n"
          "\n"
          "usage: cudnnguard run [FLAGS] -- COMMAND...   run a command under the shim\n"
          "       cudnnguard report [--json] PATH...     explain saved reports: files, or folders "
          "of them\n"
          "       cudnnguard path                        print the shim's path, for LD_PRELOAD\n"
          "       cudnnguard --help | --version\n"
          "\n"
          "Each flag of run takes a value, and sets a variable that also works with LD_PRELOAD:\n",
          stdout);
    for (const struct cg_variable *it = cg_variables; it < cg_variables + CG_VARIABLES; it++)
        printf("  %-13s %s\n  %-13s %s\n", it->flag, it->name, "", it->help);
    fputs("\nrun ends as its command does; with 126 or 127 if that cannot be started.\n"
          "A usage error, or a report that cannot be read, ends with 2.\n",
          stdout);
}

static int help(char **arguments)
{
    (void)arguments;
    cg_print_help();
    return cg_finish_output();
}

static int version(char **arguments)
{
    if (*arguments)
        return cg_fail(EXIT_USAGE, "--version takes no argument, but got '%s'", *arguments);
    printf("cudnnguard %s\n", CG_PROJECT_VERSION);
    if (!CG_USE_LIBUNWIND)
        puts("built without libunwind: native stacks come from glibc's backtrace");
    if (!CG_USE_JANSSON)
        puts("built without jansson: it cannot read reports");
    return cg_finish_output();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        int (*run)(char **arguments);
    } commands[] = {
        {"run", cg_command_run},
        {"report", cg_command_report},
        {"doctor", cg_command_doctor},
        {"path", cg_command_path},
        {"--probe-child", cg_command_probe_child},
        {"--help", help},
        {"-h", help},
        {"help", help},
        {"--version", version},
    };
    if (count < 2)
        return cg_fail(EXIT_USAGE,
                       "no command given: expected run, report or path (see cudnnguard --help)");
    for (size_t i = 0; i < CG_COUNT(commands); i++)
        if (cg_equal(arguments[1], commands[i].name))
            return commands[i].run(arguments + 2);
    return cg_fail(EXIT_USAGE,
                   "unknown command '%s': expected run, report or path (see cudnnguard --help)",
                   arguments[1]);
}

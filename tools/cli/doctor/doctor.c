#include "cli.h"

int cg_command_doctor(char **arguments)
{
    (void)arguments;
    return cg_fail(EXIT_USAGE, "doctor is not built yet");
}

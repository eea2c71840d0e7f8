#include "support/version.h"

#include "support/buffer.h"

#include <ctype.h>
#include <stdlib.h>

int cg_version_of_cuda(long number)
{
    if (number < 1000 || number > 99999)
        return 0;
    return (int)CG_VERSION(number / 1000, number % 1000 / 10, 0);
}

int cg_version_of_cudnn(long number)
{
    if (number < 1000 || number > 999999)
        return 0;
    return (int)(number < 10000 ? CG_VERSION(number / 1000, number % 1000 / 100, number % 100)
                                : number);
}

int cg_parse_version(const char *text, int *parts)
{
    int numbers[3] = {0};
    int count = 0;
    while (count < 3 && isdigit((unsigned char)*text)) {
        char *end;
        long number = strtol(text, &end, 10);
        if (number > 99)
            break;
        numbers[count++] = (int)number;
        text = end + strspn(end, "._, ");
    }
    if (parts)
        *parts = count;
    return CG_VERSION(numbers[0], numbers[1], numbers[2]);
}

int cg_major_in_name(const char *name)
{
    const char *number = strstr(name, ".so.");
    return number ? cg_major(cg_parse_version(number + strlen(".so."), NULL)) : 0;
}

struct cg_version_text cg_version_text(int version, bool with_patch)
{
    struct cg_version_text result;
    struct cg_buffer text = CG_FIXED(result.text);
    cg_addf(&text, "%d.%d", cg_major(version), version / 100 % 100);
    if (with_patch)
        cg_addf(&text, ".%d", version % 100);
    return result;
}

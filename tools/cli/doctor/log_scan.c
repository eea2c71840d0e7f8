#include "log_scan.h"

#include "diagnose/diagnose.h"
#include "diagnose/exception.h"
#include "facts/complaint.h"
#include "facts/load_error.h"
#include "log_index.h"
#include "log_text.h"
#include "support/version.h"

#include <ctype.h>

#define QUOTED_BEFORE 60
#define JOINED 200 /* Of a line, for a message that goes on in the next. */

struct scan {
    struct cg_clues *log;
    struct cg_index index;
    struct cg_facts facts; /* Scratch. */
    /* The piece of a line that is being read. */
    const char *text;
    int64_t number;
    bool warned;
    char unfinished[2 * JOINED + 2];
};

static void quote(struct cg_quote *to, const struct scan *scan)
{
    const char *start = scan->text + strspn(scan->text, " ");
    const char *found =
        strlen(start) < sizeof to->text ? NULL : cg_index_find(&scan->index, start, strlen(start));
    if (found && found - start > QUOTED_BEFORE)
        start = found - QUOTED_BEFORE;
    while ((*start & 0xc0) == 0x80)
        start++;
    size_t length = strnlen(start, sizeof to->text - 1);
    while (length && (start[length] & 0xc0) == 0x80)
        length--;
    cg_copy_part(to->text, sizeof to->text, start, length);
    to->line = scan->number;
}

/* The clue to fill, if this line says more than the one that it holds. */
static struct cg_clue *claim(struct scan *scan, enum cg_clue_kind kind, int weight)
{
    struct cg_clue *clue = &scan->log->clues[kind];
    bool raised = *scan->facts.ending.exception_type;
    weight = (scan->warned ? 0 : 1000) + 2 * weight + raised;
    if (clue->quote.line && weight <= clue->weight)
        return NULL;
    *clue = (struct cg_clue){.weight = weight, .raised = raised, .warned = scan->warned};
    quote(&clue->quote, scan);
    return clue;
}

static int version_after(const char *text, const char *marker)
{
    const char *found = strcasestr(text, marker);
    return found ? cg_parse_version(found + strlen(marker), NULL) : 0;
}

static void read_complaint(struct scan *scan)
{
    struct cg_complaint complaint = {0};
    if (!cg_read_complaint(&complaint, scan->text))
        return;
    struct cg_clue *clue =
        claim(scan, CG_CLUE_COMPLAINT, (int)complaint.kind * 2 + !!complaint.cuda);
    if (clue)
        clue->complaint = complaint;
}

static void read_version(struct scan *scan)
{
    int built_for = cg_version_demanded(&scan->facts.ending);
    int loaded = version_after(scan->text, "found runtime version (");
    if (!built_for && (loaded = version_after(scan->text, "Loaded runtime CuDNN library: ")))
        built_for = version_after(scan->text, "source was compiled with: ");
    struct cg_clue *clue = built_for ? claim(scan, CG_CLUE_VERSION, 1) : NULL;
    if (clue) {
        clue->failure.built_for = built_for;
        scan->log->cudnn = loaded;
    }
}

/* Frameworks' own words for a file that did not load, each followed by its name. */
static const struct {
    const char *before, *after;
} load_phrases[] = {
    {"Unable to load any of {", ""},
    {"dynamic library (", "that Paddle depends on"},
    {"Library lib", "is not found or cannot be loaded"},
};

static void read_load_error(struct scan *scan)
{
    struct cg_load_error error;
    cg_parse_load_error(&error, scan->text, false);
    for (size_t i = 0; i < CG_COUNT(load_phrases) && !error.kind; i++) {
        const char *found = strstr(scan->text, load_phrases[i].before);
        const char *name =
            found && strstr(found, load_phrases[i].after) ? strstr(found, "libcu") : NULL;
        if (!name)
            continue;
        error = (struct cg_load_error){.kind = CG_LOAD_NOT_FOUND};
        cg_copy_part(error.file, sizeof error.file, name, strcspn(name, " ,)}'\""));
        /* cuDNN 9 lists its part's full version first. */
        char *number = strstr(error.file, ".so.9.");
        if (number)
            number[strlen(".so.9")] = '\0';
    }
    struct cg_clue *clue = error.kind ? claim(scan, CG_CLUE_LOAD, 1) : NULL;
    *error.message = '\0';
    if (clue)
        clue->failure.load = error;
}

/* A cause outweighs the statuses that follow from it. */
static int weight_of(const struct cg_facts *facts)
{
    enum cg_status_class class = cg_logged_class(facts);
    if (facts->quote.says != CG_LOG_SAYS_STATUS)
        return facts->quote.says == CG_LOG_SAYS_ASSERT ? 5 : 1;
    if (class == CG_STATUS_FAULT || class == CG_STATUS_NO_CODE || class == CG_STATUS_PTX_TOO_NEW)
        return 4;
    return facts->failure.status > 0 || class == CG_STATUS_NOT_STARTED ? 3 : 2;
}

static void read_status(struct scan *scan)
{
    struct cg_facts *facts = &scan->facts;
    const char *assertion = strstr(scan->text, "Assertion `");
    facts->failure = (struct cg_failure){.kind = CG_FORESEEN};
    /* The host's assert closes its quote with another character. */
    if (assertion && strstr(assertion, "` failed") &&
        (strstr(scan->text, "block: [") || strstr(scan->text, "/paddle/")))
        facts->quote.says = CG_LOG_SAYS_ASSERT;
    else if (strstr(scan->text, "collective operation timeout"))
        facts->quote.says = CG_LOG_SAYS_TIMEOUT;
    else if (cg_read_reported_failure(&facts->ending, &facts->failure) ||
             (*facts->ending.exception_type &&
              cg_read_vague_failure(&facts->ending, &facts->failure)))
        facts->quote.says = CG_LOG_SAYS_STATUS;
    else
        return;
    /* Paddle's hints, and cuDNN's own log, also name success. */
    if (cg_name_fits("*_SUCCESS *_STATUS_ CUFFT_ CUDA_ERROR_", facts->failure.reported))
        return;
    struct cg_clue *clue = claim(scan, CG_CLUE_STATUS, weight_of(facts));
    if (clue) {
        clue->failure = facts->failure;
        clue->quote.says = facts->quote.says;
    }
}

static void read_machine(struct scan *scan)
{
    struct cg_clues *log = scan->log;
    const char *word = strstr(scan->text, "CUDA capability sm_");
    int capability = version_after(scan->text, "compute capability: ");
    int cudnn = version_after(scan->text, "cuDNN Version: ");
    if (word)
        log->arch = (int)(strtoul(word + strlen("CUDA capability sm_"), NULL, 10) % 1000);
    else if (capability)
        log->arch = cg_major(capability) * 10 + capability / 100 % 10;
    log->cudnn = cudnn ? cudnn : log->cudnn;
    log->batch_norm |= strcasestr(scan->text, "batch_norm") || strcasestr(scan->text, "batchnorm");
}

/* Python's warnings, and glog's in the two styles of Paddle and TensorFlow. */
static bool is_warning(const char *text)
{
    for (const char *it = text; (it = strchr(it, 'W')) && it - text < JOINED; it++)
        if (cg_starts(it, "Warning") || cg_starts(it, "WARN") ||
            ((it == text || strchr(" [", it[-1])) &&
             (strspn(it + 1, "0123456789") == 4 || it[1] == ':' || cg_starts(it, "W tensorflow/") ||
              cg_starts(it, "W external/"))))
            return true;
    return false;
}

static bool is_name_part(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Where the next "SomeError:" begins, with its length; also a bare one at the end of the line. */
static const char *find_exception(const char *text, size_t *length)
{
    for (const char *it = text; (it = strpbrk(it, "EK")); it++) {
        size_t tail = cg_starts(it, "Error")               ? 5
                      : cg_starts(it, "Exception")         ? 9
                      : cg_starts(it, "KeyboardInterrupt") ? 17
                                                           : 0;
        const char *start = it, *end = it + tail;
        while (tail && start > text && is_name_part(start[-1]))
            start--;
        bool bare = !end[strspn(end, " ")],
             in_source = start - text >= 6 &&
                         (cg_starts(start - 6, "raise ") || cg_starts(start - 6, "xcept "));
        if (tail && (start < it || tail > 5) && isupper((unsigned char)*start) && !in_source &&
            (*end == ':' || bare)) {
            *length = (size_t)(end - start);
            return start;
        }
    }
    return NULL;
}

/* A launcher raises these over a worker's failure. */
#define RELAYS                                                                                     \
    "ChildFailedError CalledProcessError ProcessRaisedException ProcessExitedException "           \
    "SignalException"

static void read_piece(struct scan *scan, const char *text, size_t type_length)
{
    struct cg_ending *ending = &scan->facts.ending;
    struct cg_clues *log = scan->log;
    scan->text = text;
    scan->warned &= !type_length || strstr(scan->text, "cudnnException");
    cg_copy_part(ending->exception_type, sizeof ending->exception_type, text, type_length);
    CG_COPY(ending->exception_text, text);
    if (type_length && !(log->exception.line && cg_name_fits(RELAYS, ending->exception_type))) {
        quote(&log->exception, scan);
        CG_COPY(log->exception_type, ending->exception_type);
        log->plain_bug = cg_is_own_fault(ending);
    }
    read_complaint(scan);
    read_version(scan);
    read_load_error(scan);
    read_status(scan);
    read_machine(scan);
}

/* A traceback that was pasted on one line is taken apart again at each exception, and a long
 * stretch at each phrase. */
static void read_pieces(struct scan *scan, char *line)
{
    const size_t longest = sizeof scan->facts.ending.exception_text - 1;
    for (size_t type_length = 0, next_length = 0; line; type_length = next_length) {
        char *next = (char *)find_exception(line + type_length, &next_length);
        char *end = next ? next : line + strlen(line), kept = *end;
        *end = '\0';
        for (char *at = line;; at += longest / 2) {
            read_piece(scan, at, at == line ? type_length : 0);
            if ((size_t)(end - at) <= longest)
                break;
        }
        *end = kept;
        line = next;
    }
}

static void read_line(char *line, size_t length, int64_t number, void *context)
{
    struct scan *scan = context;
    /* PyTorch breaks this one sentence in two. */
    if (*scan->unfinished && number <= scan->number + 1 && strstr(line, "PyTorch (")) {
        strncat(scan->unfinished, strstr(line, "PyTorch ("), JOINED);
        scan->text = scan->unfinished;
        read_complaint(scan);
        *scan->unfinished = '\0';
    }
    if (!cg_index_find(&scan->index, line, length))
        return;
    const char *opening = strstr(line, "The detected CUDA version");
    if (opening)
        cg_format(scan->unfinished, JOINED, "%s ", opening);
    scan->number = number;
    scan->warned = is_warning(line);
    read_pieces(scan, line);
}

const char *cg_scan_log(struct cg_clues *log, int file)
{
    static const char *const own[] = {
        "Assertion `",
        "collective operation timeout",
        "cuDNN version",
        "Loaded runtime CuDNN",
        ": cannot open shared",
        ": file too short",
        ": invalid ELF",
        ": wrong ELF",
        ": version `",
        ": undefined symbol",
        "Unable to load any",
        "dynamic library (",
        "Library lib",
        "capability",
        "batch_norm",
        "batchnorm",
        "Error:",
        "Exception:",
        "AssertionError",
        "MemoryError",
        "NotImplementedError",
        "KeyboardInterrupt",
    };
    struct scan *scan = calloc(1, sizeof *scan);
    if (!scan)
        return "out of memory";
    const char *phrase;
    scan->log = log;
    for (size_t i = 0; i < CG_COUNT(own); i++)
        cg_index_add(&scan->index, own[i]);
    for (size_t i = 0; (phrase = cg_complaint_phrase(i)); i++)
        cg_index_add(&scan->index, phrase);
    for (size_t i = 0; (phrase = cg_failure_phrase(i)); i++)
        cg_index_add(&scan->index, phrase);
    const char *problem = cg_each_log_line(file, read_line, scan);
    free(scan);
    return problem;
}

#include "facts/fatbin.h"

#include "support/buffer.h"
#include "support/version.h"

#define MAGIC 0xBA55ED50U
#define ONLY_THIS_ARCH 0x100000U
#define THIS_FAMILY 0x200000U

enum { PTX = 1, MACHINE_CODE = 2 };

struct container {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[2];
    uint16_t isa_minor, isa_major;
    uint32_t arch;
    uint32_t name[2];
    uint64_t flags;
};

static void add_target(struct cg_buffer *targets, const struct entry *entry)
{
    char word[48];
    const char *suffix = entry->flags & ONLY_THIS_ARCH ? "a"
                         : entry->flags & THIS_FAMILY  ? "f"
                                                       : "";
    if (entry->kind == PTX)
        CG_FORMAT(word, "compute_%u%s/%u.%u ", entry->arch, suffix, entry->isa_major,
                  entry->isa_minor);
    else
        CG_FORMAT(word, "sm_%u%s ", entry->arch, suffix);
    if (!strstr(targets->data, word))
        cg_add(targets, word);
}

static bool read_entries(struct cg_buffer *targets, const char *data, size_t size)
{
    while (size) {
        struct entry entry;
        if (size < sizeof entry)
            return false;
        memcpy(&entry, data, sizeof entry);
        if (entry.header_size < sizeof entry || entry.header_size > size ||
            entry.size > size - entry.header_size)
            return false;
        /* Other kinds, such as code for link-time optimisation, cannot be launched. */
        if (entry.kind == PTX || entry.kind == MACHINE_CODE)
            add_target(targets, &entry);
        data += entry.header_size + entry.size;
        size -= entry.header_size + entry.size;
    }
    return !targets->cut;
}

static void add_module(struct cg_gpu_code *code, const char *targets)
{
    struct cg_code_group *it = code->groups, *end = it + code->group_count;
    while (it < end && !cg_equal(it->targets, targets))
        it++;
    if (it == code->groups + CG_MOST_GROUPS) {
        code->partial = true;
        return;
    }
    code->group_count += it == end;
    CG_COPY(it->targets, targets);
    it->modules++;
}

void cg_read_containers(struct cg_gpu_code *code, const char *data, size_t size, size_t most,
                        double deadline)
{
    const char *end = data + size;
    struct container header;
    while (most && (size_t)(end - data) >= sizeof header) {
        memcpy(&header, data, sizeof header);
        /* The linker pads each to its alignment. */
        if (!header.magic) {
            data += sizeof header.magic;
            continue;
        }
        char storage[sizeof code->groups->targets];
        struct cg_buffer targets = CG_FIXED(storage);
        size_t left = (size_t)(end - data);
        if (header.magic != MAGIC || header.header_size < sizeof header ||
            header.header_size > left || header.size > left - header.header_size ||
            cg_now() > deadline ||
            !read_entries(&targets, data + header.header_size, header.size)) {
            code->partial = true;
            return;
        }
        if (targets.length) {
            storage[targets.length - 1] = '\0';
            add_module(code, storage);
        }
        data += header.header_size + header.size;
        most--;
    }
}

bool cg_next_target(const char **rest, struct cg_target *target)
{
    const char *word = *rest + strspn(*rest, " ");
    *rest = word + strcspn(word, " ");
    const char *number = memchr(word, '_', (size_t)(*rest - word));
    if (!number)
        return false;
    char *after;
    long arch = strtol(number + 1, &after, 10);
    *target = (struct cg_target){cg_starts(word, "compute"),
                                 arch > 0 && arch < 10000 ? (int)arch : 0, 0, 0};
    if (*after == 'a' || *after == 'f')
        target->suffix = *after++;
    if (*after == '/')
        target->isa = cg_parse_version(after + 1, NULL);
    return true;
}

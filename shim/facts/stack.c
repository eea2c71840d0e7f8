#include "facts/stack.h"

#include "facts/elf_file.h"
#include "facts/unwind.h"
#include "loader/objects.h"

#include <stdlib.h>

/* Enough to get past our own frames, and past cuDNN's when it aborts. */
#define DEPTH 64

struct name_search {
    uintptr_t offset;
    struct cg_frame_name *frame;
};

static void set_function(struct cg_frame_name *frame, const char *symbol)
{
    /* From the program's own libstdc++: loading the system's could break a later import. */
    typedef char *(*demangler)(const char *, char *, size_t *, int *);
    demangler demangle =
        cg_starts(symbol, "_Z") ? (demangler)cg_any_symbol("__cxa_demangle") : NULL;
    int status;
    char *name = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    CG_COPY(frame->function, name ? name : symbol);
    free(name);
}

/* The symbol must span the address. The nearest one, which libunwind would give, is a wrong name
 * in a stripped library. */
static bool name_if_inside(const Elf64_Sym *symbol, const char *name, void *context)
{
    const struct name_search *search = context;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
        search->offset - symbol->st_value >= symbol->st_size)
        return false;
    set_function(search->frame, name);
    return true;
}

static void name_frame(struct cg_frame_name *frame, const void *address)
{
    struct cg_object object;
    *frame = (struct cg_frame_name){.offset = (uintptr_t)address};
    if (!cg_object_at(address, &object))
        return;
    char path[CG_PATH];
    CG_COPY(path, object.path);
    if (!*path)
        cg_program_path(path, sizeof path);
    CG_COPY(frame->file, cg_base_name(path));
    frame->offset -= object.bias;

    /* One byte back, since a call can be a function's last instruction. */
    struct name_search search = {frame->offset - 1, frame};
    struct cg_elf elf;
    if (!cg_elf_open(&elf, path))
        return;
    if (!cg_elf_each_symbol(&elf, SHT_DYNSYM, name_if_inside, &search))
        cg_elf_each_symbol(&elf, SHT_SYMTAB, name_if_inside, &search);
    cg_elf_close(&elf);
}

void cg_name_stack(struct cg_stack *stack, const void *caller, bool may_load)
{
    void *addresses[DEPTH];
    int depth = cg_unwind(addresses, DEPTH, may_load);
    int next = 0;
    while (next < depth && addresses[next++] != caller)
        continue;

    stack->count = 0;
    name_frame(&stack->frames[stack->count++], caller);
    while (next < depth && stack->count < CG_MOST_FRAMES &&
           !cg_equal(stack->frames[stack->count - 1].function, "main"))
        name_frame(&stack->frames[stack->count++], addresses[next++]);
}

#include "cuda/grid.h"

#include "core/fiber.h"
#include "cuda/image.h"
#include "cuda/memory.h"
#include "cuda/model.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#define PREFIX "cg_"
#define LIBRARY "kernels/libgpusim_kernels.so"
/* Not a power of two, which would put the tops of all stacks in the same lines of the cache. */
#define STACK_BYTES (64 * KIB + 320)

struct thread {
    struct fiber fiber;
    int index;
    bool created;
};

static struct machine *machine;
static struct fiber scheduler;
static struct thread threads[MAX_BLOCK_THREADS], *running;

static const struct grid *grid;
static unsigned begun, ended;
static bool backwards;
static int failure;

/* Hardware promises no order of blocks or of threads, so ours keeps changing: a missing barrier
 * then gives a wrong or an unsteady result. */
static bool toss(void)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 63;
}

static unsigned nth(unsigned index, unsigned count, bool reversed)
{
    return reversed ? count - 1 - index : index;
}

static void yield(void)
{
    fiber_switch(&running->fiber, &scheduler);
}

/* One fiber serves thread after thread, until one of them waits at a barrier. */
static void serve(void)
{
    for (;; yield()) {
        while (begun < grid->threads) {
            machine->thread = running->index = (int)nth(begun++, grid->threads, backwards);
            grid->code->run(grid->parameter);
            ended++;
        }
    }
}

static void resume(struct thread *thread)
{
    static char *stacks;
    if (!stacks)
        stacks = zeroed(COUNT(threads) * STACK_BYTES);
    if (!thread->created)
        fiber_create(&thread->fiber, serve, stacks + (size_t)(thread - threads) * STACK_BYTES,
                     STACK_BYTES);
    thread->created = true;
    running = thread;
    machine->thread = thread->index;
    fiber_switch(&scheduler, &thread->fiber);
}

static void fault(int status)
{
    failure = status;
    yield();
}

static void look_up(struct view *view, const void *base)
{
    const struct block *block = memory_at(base);
    *view = (struct view){.base = base};
    if (block) {
        view->before = (uint64_t)((const char *)base - block->start);
        view->bytes = block->bytes + view->before;
        view->size = block->size;
    }
}

static void run_block(void)
{
    machine->blocks_begun++;
    begun = ended = 0;
    backwards = toss();
    for (unsigned i = 0; begun < grid->threads && !failure; i++)
        resume(&threads[i]);
    while (!ended && !failure) {
        bool reversed = toss();
        for (unsigned i = 0; i < grid->threads && !failure; i++)
            resume(&threads[nth(i, grid->threads, reversed)]);
    }
    /* CUDA Programming Guide, "Synchronization Functions". */
    if (ended < grid->threads && !failure)
        die("only some threads of %s reach a barrier", grid->code->name);
}

int grid_run(const struct grid *it)
{
    grid = it;
    failure = 0;
    memset(machine->views, 0, sizeof machine->views);
    bool reversed = toss();
    for (unsigned i = 0; i < grid->blocks && !failure; i++) {
        machine->block = nth(i, grid->blocks, reversed);
        run_block();
    }
    /* Those that were stopped half way start again from the top. */
    for (size_t i = 0; i < COUNT(threads) && failure; i++)
        threads[i].created = false;
    return failure;
}

static const struct host_kernel *load_kernels(void)
{
    const char *chosen = getenv("GPUSIM_KERNELS");
    Dl_info self;
    char path[PATH_MAX] = "";
    if (dladdr(&machine, &self) && strchr(self.dli_fname, '/'))
        snprintf(path, sizeof path, "%.*s/" LIBRARY,
                 (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    void *library = dlopen(chosen ? chosen : path, RTLD_NOW);
    const struct host_kernels *kernels = library ? dlsym(library, "gpusim_kernels") : NULL;
    if (!kernels)
        die("cannot load the fallback's kernels: %s", dlerror());
    machine = kernels->machine;
    *machine = (struct machine){.barrier = yield, .look_up = look_up, .fault = fault};
    return kernels->list;
}

const struct host_kernel *grid_find_code(const char *ptx, const char *name)
{
    static const struct host_kernel *list;
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    if (!list)
        list = load_kernels();
    const struct host_kernel *it = list;
    while (it->name && strcmp(it->name, name) != 0)
        it++;
    if (!it->name)
        die("%s is in the PTX but not among the host's kernels", name);
    size_t size = ptx_parameter_size(ptx, name);
    if (size != it->parameter_size)
        die("%s takes %zu bytes in the PTX but %zu on the host", name, size, it->parameter_size);
    return it;
}

/* Runs a scenario once for each allocation that the shim makes in it, and refuses that one, or with
 * "onwards" all from that one on. usage: faults_memory SCENARIO once|onwards */
#include "faults.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static struct range {
    uintptr_t start, size;
} shim, libc, real_dlerror;
static long *made, refused; /* The count is shared with the parent. */
static bool onwards;

static bool holds(struct range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

/* libc allocates for the shim too; but dlerror would do so for the program anyway. */
static bool is_for_shim(const void *caller)
{
    void *frames[16];
    int count = holds(libc, caller) ? backtrace(frames, COUNT(frames)) : 0, i = 0;
    while (i < count && frames[i] != caller)
        i++;
    while (i < count && holds(libc, frames[i]) && !holds(real_dlerror, frames[i]))
        i++;
    return holds(shim, i < count ? frames[i] : caller);
}

static bool refuses(const void *caller)
{
    if (!refused || !is_for_shim(caller) || ++*made < refused || (*made > refused && !onwards))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_realloc(old, size);
}

void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset)
{
    return refuses(__builtin_return_address(0))
               ? MAP_FAILED
               : (void *)syscall(SYS_mmap, at, size, access, flags, file, offset);
}

static int note_range(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct range *range = strstr(info->dlpi_name, "/libcudnnguard.so") ? &shim
                          : strstr(info->dlpi_name, "/libc.so")        ? &libc
                                                                       : NULL;
    for (int i = 0; range && i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_flags & PF_X)
            *range = (struct range){info->dlpi_addr + info->dlpi_phdr[i].p_vaddr,
                                    info->dlpi_phdr[i].p_memsz};
    return 0;
}

static void find_ranges(void)
{
    dl_iterate_phdr(note_range, NULL);
    Dl_info info;
    ElfW(Sym) * symbol;
    void *address = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlerror");
    if (dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT))
        real_dlerror = (struct range){(uintptr_t)address, symbol->st_size};
    /* Its first call loads a library. */
    backtrace(&address, 1);
}

#define SHOW(call) (errno = EDOM, show((int)(call)))
static void show(int status)
{
    printf("%d, errno %d; ", status, errno);
}

static void show_error_state(void)
{
    char text[512] = "";
    const char *message = dlerror();
    printf("%s; ", message ? message : "no dlerror");
    cudnnGetLastErrorString(text, sizeof text);
    printf("%.*s; ", (int)strcspn(text, "\n"), text);
}

static void refusing(void)
{
    cudnnTensorDescriptor_t tensor;
    cudnnBackendDescriptor_t backend;
    int64_t dims[] = {2, 3, 5, 7};
    SHOW(cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &backend));
    SHOW(
        cudnnBackendSetAttribute(backend, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dims));
    SHOW(cudnnBackendSetAttribute(backend, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, dims));
    SHOW(cudnnBackendDestroyDescriptor(backend));
    SHOW(cudnnCreateTensorDescriptor(&tensor));
    SHOW(set_batch(tensor, 1));
    dlopen("libabsent.so", RTLD_NOW);
    SHOW(set_batch(tensor, 0));
    show_error_state();
    SHOW(cudnnDestroyTensorDescriptor(tensor));
}

static void starting(void)
{
    void *memory;
    dlopen("libabsent.so", RTLD_NOW);
    printf("%s; ", dlerror());
    SHOW(cudaMalloc(&memory, 16));
    show_error_state();
}

static void loading(void)
{
    dlopen("libcudnn.so.99", RTLD_NOW);
    show_error_state();
}

static void crashing(void)
{
    SHOW(set_batch((cudnnTensorDescriptor_t)16, 1));
}

static void computing(void)
{
    printf("%d; ", compute_softmax());
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"refusing", refusing}, {"starting", starting},   {"loading", loading},
        {"crashing", crashing}, {"computing", computing}, {NULL, NULL},
    };
    if (count != 3)
        return 99;
    setvbuf(stdout, NULL, _IONBF, 0);
    onwards = strcmp(arguments[2], "onwards") == 0;
    made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    find_ranges();
    /* Once for all turns, and not by a call that would start the shim. */
    dlopen("libcudnn_ops.so.9", RTLD_LAZY);
    for (long turn = 1;; turn++) {
        int status;
        *made = 0;
        if (fork() == 0) {
            alarm(60);
            refused = turn;
            find_scenario(scenarios, arguments[1])->run();
            exit(3);
        }
        wait(&status);
        printf("status %#x\n", status);
        if (*made < turn)
            return 0;
    }
}

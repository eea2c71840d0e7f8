/* Everything that a diagnosis may rest on. Plain data: the rules read nothing else. */
#pragma once

#include "record/call.h"

#define CG_NAME 128
#define CG_MOST_PARTS 10
#define CG_MOST_NEARBY 12

/* A library's file. */
struct cg_file {
    char path[CG_PATH]; /* Empty if there is none. */
    int major;          /* From its soname; zero if that has no number. */
    int version;
    bool loaded;
    bool unusable; /* Empty, cut short, or not a library for this machine. */
    bool stub;     /* The toolkit's link-time stand-in for the driver. */
};

enum cg_failure_kind {
    CG_CALL_FAILED,   /* With a status. */
    CG_CALL_ABORTED,  /* The library ended the process inside the call. */
    CG_CALL_UNBOUND,  /* The program linked a function that the loaded library lacks. */
    CG_LOOKUP_FAILED, /* dlsym, likewise. */
    CG_LOAD_FAILED,   /* dlopen, or the loader at start-up. */
    CG_BUILD_REFUSED, /* A framework compared cuDNN's version with the one it was built for. */
};

/* What the loader's message says. */
struct cg_load_error {
    enum {
        CG_LOAD_UNRELATED,
        CG_LOAD_NOT_FOUND,  /* `file` */
        CG_LOAD_UNUSABLE,   /* `file` */
        CG_LOAD_NO_VERSION, /* `file` does not define the symbol version `node`. */
        CG_LOAD_NO_SYMBOL,  /* `file` needs `symbol` of `node`. */
    } kind;
    char file[CG_PATH], node[CG_NAME], symbol[2 * CG_NAME];
    char message[CG_PATH];
};

struct cg_failure {
    enum cg_failure_kind kind;
    const struct cg_function *function; /* For a look-up: in the oldest major that has it. */
    const struct cg_call *call;         /* NULL if no call was made. */
    int status;
    struct cg_load_error load;
    int built_for; /* The cuDNN version that the framework asks for. */
};

/* One of the sub-libraries that cuDNN 8 and 9 load on first use. */
struct cg_part {
    char name[48];       /* "libcudnn_ops.so.9" */
    struct cg_file file; /* The loaded copy, or else the one that the loader would find. */
    bool optional;       /* Only some releases have it. */
    bool beside_main;    /* The main file's folder holds a part of this name. */
    /* Why a copy that is there would not load: */
    char missing_library[CG_NAME];
    char missing_symbol[2 * CG_NAME];
};

struct cg_driver {
    struct cg_file file; /* `loaded` also if a runtime tried it and unloaded it again. */
    int cuda;            /* The newest CUDA version that it supports. */
    char release[32];    /* "575.57.08" */
    bool sees_no_device; /* cuInit says so. */
    /* Each of these two is also absent where the GPU works, as under WSL2. */
    char module_release[32];
    bool device_nodes;
};

struct cg_install {
    enum { CG_SYSTEM, CG_PIP, CG_CONDA } kind;
    char prefix[CG_PATH]; /* Of the environment that the program is in. */
    bool container;
};

struct cg_facts {
    struct cg_failure failure;
    /* The library that the failure is in, and otherwise any that is loaded. */
    struct cg_file cudnn, runtime;
    int cudnn_cuda; /* The CUDA version of the runtime inside cuDNN. */
    struct cg_part parts[CG_MOST_PARTS];
    int part_count;
    struct cg_driver driver;
    char wanted[CG_NAME]; /* The file name that `nearby` holds copies of, in any version. */
    struct cg_file nearby[CG_MOST_NEARBY];
    int nearby_count;
    struct cg_install install;
    bool devices_restricted;
    char visible_devices[CG_NAME]; /* CUDA_VISIBLE_DEVICES, if `devices_restricted`. */
};

/* CG_STATUS_OK unless a call returned the failure. */
enum cg_status_class cg_status_of(const struct cg_failure *failure);

/* Whether the failure is of a kind that the driver can cause. */
bool cg_concerns_driver(const struct cg_failure *failure);

/* The part that holds the failed function, or NULL. */
const struct cg_part *cg_part_of_function(const struct cg_facts *facts);

/* The part whose failure to load explains the failure, or NULL. */
const struct cg_part *cg_broken_part(const struct cg_facts *facts);

/* How the process ends, when it ends badly. */
struct cg_ending {
    int exit_status, signal;
    bool null_call;    /* The signal came from a jump to address zero. */
    bool from_outside; /* Another process sent the signal. */
    bool python;
    char exception_type[CG_NAME]; /* Empty if there was none. */
    char exception_text[2048];    /* With the texts of its causes. */
    double time;
};

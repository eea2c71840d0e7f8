/* The fixed properties of the chosen GPU. */
#pragma once

#include "core/common.h"

#define MAX_BLOCK_THREADS 1024
#define DEFAULT_SHARED_BYTES (48 * 1024)

/* The values of cudaDeviceAttr and CUdevice_attribute that other files ask for. */
enum attribute {
    ATTRIBUTE_BLOCK_X = 2,
    ATTRIBUTE_GRID_X = 5,
    ATTRIBUTE_PROCESSORS = 16,
    ATTRIBUTE_PCI_BUS = 33,
    ATTRIBUTE_PROCESSOR_THREADS = 39,
    ATTRIBUTE_PROCESSOR_SHARED = 81,
    ATTRIBUTE_COOPERATIVE = 95,
    ATTRIBUTE_SHARED_OPT_IN = 97,
    ATTRIBUTE_PROCESSOR_BLOCKS = 106,
    ATTRIBUTE_RESERVED_SHARED = 111,
    ATTRIBUTE_CLUSTERS = 120,
    ATTRIBUTE_END = 170,
};

struct uuid {
    unsigned char bytes[16];
    char text[48];
};

const char *model_name(void);
/* For an attribute that all devices share. A feature that is not simulated reads as 0. */
int model_attribute(int attribute);
int model_device_attribute(int attribute, int physical);
struct uuid model_uuid(int physical);

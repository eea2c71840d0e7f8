/* Questions about a device, none of which creates a context. */
#include "cuda/context.h"
#include "cuda/model.h"

#include <stdio.h>

enum { NAME_BYTES = 256, UUID_OFFSET = 256, MEMORY_OFFSET = 288 };

/* Where cudaDeviceProp keeps each attribute, from driver_types.h of 11.8, 12.9 and 13.0. The layout
 * of 10.2 is that of 11 without the fields that 11 added. Each is an int or a little-endian size_t
 * that an int can hold. */
static const struct {
    short attribute;
    short offsets[3]; /* In 10.2; in 11 and 12; in 13. 0 means absent. */
} fields[] = {
    {8, {296, 296, 296}},  {12, {304, 304, 304}}, {10, {308, 308, 308}}, {11, {312, 312, 312}},
    {1, {320, 320, 320}},  {2, {324, 324, 324}},  {3, {328, 328, 328}},  {4, {332, 332, 332}},
    {5, {336, 336, 336}},  {6, {340, 340, 340}},  {7, {344, 344, 344}},  {13, {348, 348, 0}},
    {9, {352, 352, 352}},  {75, {360, 360, 360}}, {76, {364, 364, 364}}, {14, {368, 368, 368}},
    {51, {376, 376, 376}}, {15, {384, 384, 0}},   {16, {388, 388, 384}}, {19, {400, 400, 392}},
    {31, {576, 576, 560}}, {33, {584, 584, 568}}, {40, {600, 600, 584}}, {41, {604, 604, 588}},
    {36, {608, 608, 0}},   {37, {612, 612, 592}}, {38, {616, 616, 596}}, {39, {620, 624, 604}},
    {78, {624, 628, 608}}, {81, {640, 640, 624}}, {82, {648, 648, 632}}, {83, {652, 652, 636}},
    {89, {676, 676, 656}}, {95, {688, 688, 668}}, {97, {696, 696, 672}}, {106, {0, 712, 688}},
    {111, {0, 720, 696}},  {99, {0, 728, 704}},   {115, {0, 744, 720}},  {120, {0, 772, 748}},
};

static int describe(char *properties, int ordinal, int layout, size_t size)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    if (!properties)
        return ERROR_INVALID_VALUE;
    memset(properties, 0, size);
    snprintf(properties, NAME_BYTES, "%s", model_name());
    struct uuid uuid = model_uuid(context->physical);
    memcpy(properties + UUID_OFFSET, uuid.bytes, sizeof uuid.bytes);
    memcpy(properties + MEMORY_OFFSET, &options()->memory, sizeof(size_t));
    for (size_t i = 0; i < COUNT(fields); i++) {
        size_t offset = (size_t)fields[i].offsets[layout];
        int value = model_device_attribute(fields[i].attribute, context->physical);
        if (offset && offset < size)
            memcpy(properties + offset, &value, sizeof value);
    }
    return 0;
}

int sim_cudaGetDeviceProperties_in10(char *properties, int ordinal)
{
    return describe(properties, ordinal, 0, 712);
}

int sim_cudaGetDeviceProperties(char *properties, int ordinal)
{
    return describe(properties, ordinal, 1, 728);
}

int sim_cudaGetDeviceProperties_v2(char *properties, int ordinal)
{
    return describe(properties, ordinal, 1, 1032);
}

int sim_cudaGetDeviceProperties_in13(char *properties, int ordinal)
{
    return describe(properties, ordinal, 2, 1008);
}

int sim_cudaDeviceGetAttribute(int *value, int attribute, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    if (!value || attribute < 1 || attribute >= ATTRIBUTE_END)
        return ERROR_INVALID_VALUE;
    *value = model_device_attribute(attribute, context->physical);
    return 0;
}

int sim_cudaDriverGetVersion(int *version)
{
    PUT(version, options()->driver);
    return version ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaGetDeviceCount(int *count)
{
    TRY(driver_ready());
    PUT(count, device_count());
    return count ? 0 : ERROR_INVALID_VALUE;
}

int sim_cuDeviceGet(int *device, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    PUT(device, ordinal);
    return device ? 0 : ERROR_INVALID_VALUE;
}

int sim_cuDeviceGetName(char *name, int size, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    if (!name || size <= 0)
        return ERROR_INVALID_VALUE;
    snprintf(name, (size_t)size, "%s", model_name());
    return 0;
}

int sim_cuDeviceGetUuid(char *bytes, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    if (!bytes)
        return ERROR_INVALID_VALUE;
    struct uuid uuid = model_uuid(context->physical);
    memcpy(bytes, uuid.bytes, sizeof uuid.bytes);
    return 0;
}

int sim_cuDeviceTotalMem_v2(size_t *bytes, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    PUT(bytes, options()->memory);
    return bytes ? 0 : ERROR_INVALID_VALUE;
}

int sim_cuDeviceComputeCapability(int *major, int *minor, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    PUT(major, options()->sm / 10);
    PUT(minor, options()->sm % 10);
    return major && minor ? 0 : ERROR_INVALID_VALUE;
}

int sim_cudaDeviceGetPCIBusId(char *text, int size, int ordinal)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    if (!text || size <= 0)
        return ERROR_INVALID_VALUE;
    snprintf(text, (size_t)size, "0000:%02X:00.0",
             model_device_attribute(ATTRIBUTE_PCI_BUS, context->physical));
    return 0;
}

int sim_cudaDeviceCanAccessPeer(int *can, int ordinal, int peer)
{
    struct context *context;
    TRY(device_context(ordinal, &context));
    TRY(device_context(peer, &context));
    PUT(can, ordinal != peer);
    return can ? 0 : ERROR_INVALID_VALUE;
}

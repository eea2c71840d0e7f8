/* Convolution descriptors and their output size. Every limit here is measured. */
#include "diagnose/arguments.h"

#include <inttypes.h>

#define SETTERS "cudnnSetConvolution?dDescriptor"
#define QUERIES "cudnnGetConvolution?dForwardOutputDim"

static bool bad_geometry(const struct cg_check *check)
{
    return cg_blame_under(check, "arrayLength", 0, "the number of spatial dimensions") ||
           cg_blame_below(check, CG_PADS, 0, "padding") ||
           cg_blame_below(check, CG_STRIDES, 1, "a stride") ||
           cg_blame_below(check, CG_DILATIONS, 1, "a dilation");
}

static bool too_many_dimensions(const struct cg_check *check)
{
    return cg_blame_spatial_rank(check, "arrayLength");
}

static bool compute_type(const struct cg_check *check)
{
    uint32_t allowed =
        1U << CG_DATA_FLOAT | 1U << CG_DATA_DOUBLE | 1U << CG_DATA_HALF | 1U << CG_DATA_INT32;
    if (!cg_blame_data_type(check, "computeType", allowed, "for a convolution's arithmetic"))
        return false;
    cg_say(&check->finding->evidence,
           "bfloat16 tensors compute in float, and int8 tensors in int32");
    return true;
}

static bool no_groups(const struct cg_check *check)
{
    return cg_blame_under(check, "groupCount", 1, "the number of groups");
}

struct operands {
    struct cg_convolution convolution;
    struct cg_tensor input, filter;
};

static bool read_operands(const struct cg_check *check, struct operands *it)
{
    struct cg_descriptor convolution = cg_descriptor_named(check->call, "convDesc");
    struct cg_descriptor input = cg_descriptor_named(check->call, "inputTensorDesc");
    struct cg_descriptor filter = cg_descriptor_named(check->call, "filterDesc");
    return cg_convolution_of(&convolution, &it->convolution) && cg_tensor_of(&input, &it->input) &&
           cg_tensor_of(&filter, &it->filter);
}

static bool ranks_agree(const struct operands *it)
{
    return it->input.dims.count == it->filter.dims.count &&
           it->input.dims.count == it->convolution.pads.count + 2;
}

static bool ranks_differ(const struct cg_check *check)
{
    struct operands it;
    if (!read_operands(check, &it) || ranks_agree(&it))
        return false;
    int rank = it.input.dims.count, spatial = it.convolution.pads.count;
    cg_say(&check->finding->fixes, "give the input and the filter 2 dimensions more than the "
                                   "convolution; add ones of size 1 if need be");
    if (rank != it.filter.dims.count)
        return cg_blame(check, CG_BAD_PARAM, "filterDesc",
                        "filterDesc has %d dimensions, but it must have as many as "
                        "inputTensorDesc, which has %d",
                        it.filter.dims.count, rank);
    return cg_blame(check, CG_BAD_PARAM, "convDesc",
                    "convDesc has %d spatial dimensions, but it must have as many as "
                    "inputTensorDesc, which has %d",
                    spatial, rank - 2);
}

static bool channels_differ(const struct cg_check *check)
{
    struct operands it;
    if (!read_operands(check, &it))
        return false;
    int64_t channels = it.input.dims.values[1], each = it.filter.dims.values[1];
    int64_t groups = it.convolution.groups;
    /* cuDNN multiplies in 32 bits. */
    if (channels == (int32_t)(each * groups))
        return false;
    struct cg_finding *finding = check->finding;
    cg_say(&finding->evidence,
           "inputTensorDesc's channels must equal filterDesc's times convDesc's groups, and "
           "%" PRId64 " is not %" PRId64 " * %" PRId64,
           channels, each, groups);
    if (channels % groups == 0)
        cg_say(&finding->fixes,
               "pass an input with %" PRId64 " channels, or build the layer for %" PRId64
               " (filter dimension 1 = %" PRId64 ")",
               each * groups, channels, channels / groups);
    else
        cg_say(&finding->fixes, "pass an input with %" PRId64 " channels", each * groups);
    if (it.input.dims.values[it.input.dims.count - 1] == each * groups)
        cg_say(&finding->fixes,
               "if the input's channels come last, list its dimensions as N, C, H, W all the same");
    return cg_blame(check, CG_BAD_PARAM, "inputTensorDesc",
                    "the input has %" PRId64 " channels, but the filter expects %" PRId64, channels,
                    each * groups);
}

static bool filter_too_large(const struct cg_check *check)
{
    struct operands it;
    if (!read_operands(check, &it) || !ranks_agree(&it))
        return false;
    /* cuDNN works out only the dimensions that it is asked for. */
    for (int i = 0; i < it.convolution.pads.count && i + 2 < cg_output_rank(check); i++) {
        int64_t size = it.filter.dims.values[i + 2], dilation = it.convolution.dilations.values[i];
        struct cg_window_fit fit = {"filterDesc",
                                    "filter",
                                    &it.input,
                                    i + 2,
                                    (size - 1) * dilation + 1,
                                    it.convolution.pads.values[i]};
        if (cg_blame_misfit(check, fit)) {
            cg_say(&check->finding->evidence, "filterDesc is %s, with dilation %" PRId64 " there",
                   CG_TENSOR_TEXT(&it.filter), dilation);
            return true;
        }
    }
    return false;
}

static bool output_rank(const struct cg_check *check)
{
    struct operands it;
    int64_t asked = cg_output_rank(check);
    return read_operands(check, &it) && (asked < 0 || asked > it.input.dims.count) &&
           cg_blame_output_rank(check, &it.input);
}

const struct cg_rule cg_convolution_rules[] = {
    {"geometry", SETTERS, CG_BAD, bad_geometry},
    {"rank-too-high", SETTERS, CG_UNSUPPORTED, too_many_dimensions},
    {"data-type", SETTERS, CG_BAD, compute_type},
    {"groups", "cudnnSetConvolutionGroupCount", CG_BAD, no_groups},
    {"ranks-differ", QUERIES, CG_BAD, ranks_differ},
    {"channels-differ", QUERIES, CG_BAD, channels_differ},
    {"misfit", QUERIES, CG_BAD, filter_too_large},
    {"output-rank", QUERIES, CG_BAD, output_rank},
    {0},
};

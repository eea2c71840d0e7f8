/* Pooling descriptors and their output size. Every limit here is measured. */
#include "diagnose/arguments.h"

#define SETTERS "cudnnSetPooling?dDescriptor"
#define QUERIES "cudnnGetPooling?dForwardOutputDim"

static bool bad_geometry(const struct cg_check *check)
{
    return cg_blame_under(check, "nbDims", 1, "the number of spatial dimensions") ||
           cg_blame_below(check, CG_WINDOW, 1, "a window") ||
           cg_blame_below(check, CG_STRIDES, 1, "a stride");
}

static bool too_many_dimensions(const struct cg_check *check)
{
    return cg_blame_spatial_rank(check, "nbDims");
}

static bool read_operands(const struct cg_check *check, struct cg_pooling *pooling,
                          struct cg_tensor *input)
{
    struct cg_descriptor window = cg_descriptor_named(check->call, "poolingDesc");
    struct cg_descriptor tensor = cg_descriptor_named(check->call, "inputTensorDesc");
    return cg_pooling_of(&window, pooling) && cg_tensor_of(&tensor, input);
}

static bool ranks_differ(const struct cg_check *check)
{
    struct cg_pooling pooling;
    struct cg_tensor input;
    if (!read_operands(check, &pooling, &input) || input.dims.count == pooling.window.count + 2)
        return false;
    cg_say(&check->finding->fixes, "give the input 2 dimensions more than the window");
    return cg_blame(check, CG_BAD_PARAM, "poolingDesc",
                    "poolingDesc has %d spatial dimensions, but it must have as many as "
                    "inputTensorDesc, which has %d",
                    pooling.window.count, input.dims.count - 2);
}

static bool output_rank(const struct cg_check *check)
{
    struct cg_pooling pooling;
    struct cg_tensor input;
    return read_operands(check, &pooling, &input) && input.dims.count != cg_output_rank(check) &&
           cg_blame_output_rank(check, &input);
}

static bool window_too_large(const struct cg_check *check)
{
    struct cg_pooling pooling;
    struct cg_tensor input;
    if (!read_operands(check, &pooling, &input) || input.dims.count != pooling.window.count + 2)
        return false;
    for (int i = 0; i < pooling.window.count; i++)
        if (cg_blame_misfit(check, (struct cg_window_fit){"poolingDesc", "window", &input, i + 2,
                                                          pooling.window.values[i],
                                                          pooling.pads.values[i]}))
            return true;
    return false;
}

const struct cg_rule cg_pooling_rules[] = {
    {"geometry", SETTERS, CG_BAD, bad_geometry},
    {"rank-too-high", SETTERS, CG_UNSUPPORTED, too_many_dimensions},
    {"ranks-differ", QUERIES, CG_BAD, ranks_differ},
    {"output-rank", QUERIES, CG_BAD, output_rank},
    {"misfit", QUERIES, CG_BAD, window_too_large},
    {0},
};

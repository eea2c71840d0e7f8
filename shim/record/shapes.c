#include "record/shapes.h"

/* Where each setter keeps each series: in one array, or in one argument for each dimension. */
static const struct source {
    const char *function;
    enum cg_series_kind kind;
    const char *array;
    const char *names[4];
} sources[] = {
    {"cudnnSetTensor4dDescriptor", CG_DIMS, NULL, {"n", "c", "h", "w"}},
    {"cudnnSetTensor4dDescriptorEx", CG_DIMS, NULL, {"n", "c", "h", "w"}},
    {"cudnnSetTensor4dDescriptorEx",
     CG_STRIDES,
     NULL,
     {"nStride", "cStride", "hStride", "wStride"}},
    {"cudnnSetTensorNdDescriptor", CG_DIMS, "dimA", {0}},
    {"cudnnSetTensorNdDescriptor", CG_STRIDES, "strideA", {0}},
    {"cudnnSetTensorNdDescriptorEx", CG_DIMS, "dimA", {0}},
    {"cudnnSetFilter4dDescriptor", CG_DIMS, NULL, {"k", "c", "h", "w"}},
    {"cudnnSetFilterNdDescriptor", CG_DIMS, "filterDimA", {0}},
    {"cudnnSetConvolution2dDescriptor", CG_PADS, NULL, {"pad_h", "pad_w"}},
    {"cudnnSetConvolution2dDescriptor", CG_STRIDES, NULL, {"u", "v"}},
    {"cudnnSetConvolution2dDescriptor", CG_DILATIONS, NULL, {"dilation_h", "dilation_w"}},
    {"cudnnSetConvolutionNdDescriptor", CG_PADS, "padA", {0}},
    {"cudnnSetConvolutionNdDescriptor", CG_STRIDES, "filterStrideA", {0}},
    {"cudnnSetConvolutionNdDescriptor", CG_DILATIONS, "dilationA", {0}},
    {"cudnnSetPooling2dDescriptor", CG_WINDOW, NULL, {"windowHeight", "windowWidth"}},
    {"cudnnSetPooling2dDescriptor", CG_PADS, NULL, {"verticalPadding", "horizontalPadding"}},
    {"cudnnSetPooling2dDescriptor", CG_STRIDES, NULL, {"verticalStride", "horizontalStride"}},
    {"cudnnSetPoolingNdDescriptor", CG_WINDOW, "windowDimA", {0}},
    {"cudnnSetPoolingNdDescriptor", CG_PADS, "paddingA", {0}},
    {"cudnnSetPoolingNdDescriptor", CG_STRIDES, "strideA", {0}},
};

struct cg_series cg_series_in(struct cg_arg array)
{
    struct cg_series series = {.array = array.param ? array.param->name : NULL};
    if (array.count <= CG_MOST_DIMS)
        for (; series.count < (int)array.count; series.count++)
            series.values[series.count] = (int64_t)cg_element(&array, (size_t)series.count);
    return series;
}

struct cg_series cg_series_of(const struct cg_call *call, enum cg_series_kind kind)
{
    for (const struct source *it = sources; it < sources + CG_COUNT(sources); it++) {
        if (it->kind != kind || !cg_equal(it->function, cg_function_of(call)->name))
            continue;
        if (it->array)
            return cg_series_in(cg_arg_named(call, it->array));
        struct cg_series series = {.names = it->names};
        for (; series.count < (int)CG_COUNT(it->names) && it->names[series.count]; series.count++)
            series.values[series.count] = cg_integer(call, it->names[series.count]);
        return series;
    }
    return (struct cg_series){0};
}

int64_t cg_largest(const struct cg_series *series)
{
    int64_t largest = INT64_MIN;
    for (int i = 0; i < series->count; i++)
        largest = series->values[i] > largest ? series->values[i] : largest;
    return largest;
}

bool cg_is_within(const struct cg_series *series, int64_t least)
{
    for (int i = 0; i < series->count; i++)
        if (series->values[i] < least || series->values[i] > INT32_MAX)
            return false;
    return true;
}

bool cg_is_sound(const struct cg_tensor *tensor)
{
    return tensor->dims.count >= 2 && cg_is_within(&tensor->dims, 1);
}

void cg_add_series_name(struct cg_buffer *text, const struct cg_series *series, int index)
{
    if (series->array)
        cg_addf(text, "%s[%d]", series->array, index);
    else
        cg_add(text, series->names[index]);
}

void cg_add_series(struct cg_buffer *text, const struct cg_series *series)
{
    for (int i = 0; i < series->count; i++) {
        cg_add(text, i ? "," : "");
        cg_add_integer(text, series->values[i]);
    }
}

void cg_add_labelled_series(struct cg_buffer *text, const char *label,
                            const struct cg_series *series)
{
    cg_add(text, label);
    cg_add_series(text, series);
}

const char *cg_graph_type_of(const struct cg_descriptor *descriptor)
{
    const struct cg_call *creation = cg_setting_by(descriptor, "cudnnBackendCreateDescriptor");
    return creation ? cg_enum_argument(creation, "descriptorType") : NULL;
}

struct cg_arg cg_attribute_of(const struct cg_descriptor *descriptor, const char *name)
{
    for (const struct cg_call *it = NULL; (it = cg_next_setting(descriptor, it));) {
        const char *attribute = cg_enum_argument(it, "attributeName");
        if (attribute && cg_equal(attribute + strlen("CUDNN_ATTR_"), name))
            return cg_arg_named(it, "arrayOfElements");
    }
    return (struct cg_arg){0};
}

bool cg_tensor_set_by(const struct cg_call *call, struct cg_tensor *tensor)
{
    struct cg_arg format = cg_arg_named(call, "format");
    *tensor = (struct cg_tensor){
        .family = cg_family_of(cg_function_of(call)),
        .data_type = (int)cg_integer(call, "dataType"),
        .format = format.param ? (int)format.word : CG_STRIDED,
        .dims = cg_series_of(call, CG_DIMS),
        .strides = cg_series_of(call, CG_STRIDES),
    };
    return tensor->dims.count > 0 && (format.param || tensor->strides.count == tensor->dims.count);
}

static bool graph_tensor_of(const struct cg_descriptor *descriptor, struct cg_tensor *tensor)
{
    struct cg_arg data_type = cg_attribute_of(descriptor, "TENSOR_DATA_TYPE");
    if (data_type.count != 1)
        return false;
    *tensor = (struct cg_tensor){
        .family = cg_family_of(cg_function_of(data_type.call)),
        .data_type = (int)cg_element(&data_type, 0),
        .format = CG_STRIDED,
        .dims = cg_series_in(cg_attribute_of(descriptor, "TENSOR_DIMENSIONS")),
        .strides = cg_series_in(cg_attribute_of(descriptor, "TENSOR_STRIDES")),
    };
    return tensor->dims.count > 0 && tensor->strides.count == tensor->dims.count;
}

void cg_derive_norm_parameters(struct cg_tensor *tensor, bool per_activation)
{
    for (int i = 0; i < tensor->dims.count; i++)
        if (i == 0 || (i > 1 && !per_activation))
            tensor->dims.values[i] = 1;
    if (tensor->data_type != CG_DATA_DOUBLE)
        tensor->data_type = CG_DATA_FLOAT;
    tensor->format = CG_NCHW;
    tensor->strides.count = 0;
}

static bool derived_tensor_of(const struct cg_call *call, struct cg_tensor *tensor)
{
    struct cg_descriptor input = cg_descriptor_named(call, "xDesc");
    if (!cg_tensor_of(&input, tensor))
        return false;
    cg_derive_norm_parameters(tensor, cg_integer(call, "mode") == 0);
    return true;
}

static const struct cg_call *good_setter(const struct cg_descriptor *descriptor)
{
    const struct cg_call *setter = cg_main_setting(descriptor);
    return setter && !setter->failed ? setter : NULL;
}

bool cg_tensor_of(const struct cg_descriptor *descriptor, struct cg_tensor *tensor)
{
    const struct cg_call *setter = good_setter(descriptor);
    if (!setter)
        return graph_tensor_of(descriptor, tensor);
    if (cg_equal(cg_function_of(setter)->name, "cudnnDeriveBNTensorDescriptor"))
        return derived_tensor_of(setter, tensor);
    return cg_tensor_set_by(setter, tensor);
}

bool cg_convolution_of(const struct cg_descriptor *descriptor, struct cg_convolution *convolution)
{
    const struct cg_call *setter = good_setter(descriptor);
    if (!setter)
        return false;
    const struct cg_call *groups = cg_setting_by(descriptor, "cudnnSetConvolutionGroupCount");
    *convolution = (struct cg_convolution){
        setter, cg_series_of(setter, CG_PADS), cg_series_of(setter, CG_STRIDES),
        cg_series_of(setter, CG_DILATIONS), groups ? cg_integer(groups, "groupCount") : 1};
    return cg_arg_named(setter, "computeType").param != NULL;
}

bool cg_pooling_of(const struct cg_descriptor *descriptor, struct cg_pooling *pooling)
{
    const struct cg_call *setter = good_setter(descriptor);
    if (!setter)
        return false;
    *pooling = (struct cg_pooling){setter, cg_series_of(setter, CG_WINDOW),
                                   cg_series_of(setter, CG_PADS), cg_series_of(setter, CG_STRIDES)};
    return pooling->window.count > 0;
}

void cg_add_data_type(struct cg_buffer *text, const struct cg_family *family, int data_type)
{
    const struct cg_constant *constant =
        cg_constant_of(family, cg_enum_index("cudnnDataType_t"), data_type);
    if (!constant) {
        cg_addf(text, "cudnnDataType_t(%d)", data_type);
        return;
    }
    size_t start = text->length;
    cg_add(text, constant->name + strlen("CUDNN_DATA_"));
    /* Not tolower, which follows the program's locale. */
    for (char *c = text->data + start; *c; c++)
        if (*c >= 'A' && *c <= 'Z')
            *c += 'a' - 'A';
}

/* Whether the strides pack the tensor with the channels first, or last. */
static bool is_packed(const struct cg_tensor *tensor, bool channels_last)
{
    int rank = tensor->dims.count;
    uint64_t expected = 1;
    for (int place = rank - 1; place >= 0; place--) {
        int i = cg_dim_at(place, rank, channels_last);
        /* The stride of a dimension of 1 is never used. */
        if (tensor->dims.values[i] != 1 && (uint64_t)tensor->strides.values[i] != expected)
            return false;
        expected *= (uint64_t)tensor->dims.values[i];
    }
    return true;
}

void cg_add_tensor(struct cg_buffer *text, const struct cg_tensor *tensor)
{
    static const char layouts[][2][8] = {
        [3] = {"NCW", "NWC"}, [4] = {"NCHW", "NHWC"}, [5] = {"NCDHW", "NDHWC"}};
    cg_add_data_type(text, tensor->family, tensor->data_type);
    cg_add(text, "[");
    cg_add_series(text, &tensor->dims);
    cg_add(text, "] ");

    int format = tensor->format, rank = tensor->dims.count;
    bool named_rank = rank >= 3 && rank <= 5;
    if (format == CG_STRIDED && named_rank)
        format = is_packed(tensor, false) ? CG_NCHW : is_packed(tensor, true) ? CG_NHWC : format;
    if (format == CG_NCHW || format == CG_NHWC) {
        cg_add(text, layouts[named_rank ? rank : 4][format]);
    } else if (format == CG_NCHW_VECT_C) {
        cg_add(text, "NCHW_VECT_C");
    } else if (tensor->strides.count) {
        cg_add(text, "strides [");
        cg_add_series(text, &tensor->strides);
        cg_add(text, "]");
    } else {
        cg_addf(text, "cudnnTensorFormat_t(%d)", format);
    }
}

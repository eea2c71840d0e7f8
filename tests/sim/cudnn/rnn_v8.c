/* The RNN calls that cuDNN 8 introduced. */
#include "cudnn/results.h"
#include "sim_reals.h"

enum { INFERENCE, TRAINING };

static int read_rnn(const struct handle *handle, const void *descriptor, struct rnn *it)
{
    int math_type;
    unsigned flags;
    *it = (struct rnn){0};
    TRY(handle_check(handle));
    REFUSE_IF(!descriptor, BAD_PARAM);
    TRY(real_cudnnGetRNNDescriptor_v8(descriptor, &it->algorithm, &it->cell, &it->bias_mode,
                                      &it->bidirectional, &it->skips_input, &it->type,
                                      &it->precision, &math_type, &it->input, &it->hidden,
                                      &it->projection, &it->layers, &it->dropout, &flags));
    REFUSE_IF(it->hidden < 1 || it->input < 1, BAD_PARAM);
    it->projection = it->projection > 0 ? it->projection : it->hidden;
    return 0;
}

int sim_cudnnGetRNNWeightSpaceSize(const struct handle *handle, const void *descriptor,
                                   size_t *size)
{
    struct rnn rnn;
    TRY(read_rnn(handle, descriptor, &rnn));
    REFUSE_IF(!size, BAD_PARAM);
    *size = rnn_weight_bytes(&rnn);
    return 0;
}

static int report(const struct rnn *rnn, struct weights it, const char *space, void *descriptor,
                  const void **address)
{
    const int dims[] = {1, it.rows, it.columns}, strides[] = {it.rows * it.columns, it.columns, 1};
    PUT(address, it.rows ? (const void *)((uintptr_t)space + it.offset) : NULL);
    return descriptor && it.rows
               ? real_cudnnSetTensorNdDescriptor(descriptor, rnn->type, 3, dims, strides)
               : 0;
}

int sim_cudnnGetRNNWeightParams(const struct handle *handle, const void *descriptor,
                                int pseudo_layer, size_t size, const char *space, int id,
                                void *matrix_desc, const void **matrix_address, void *bias_desc,
                                const void **bias_address)
{
    struct rnn rnn;
    struct weights matrix, bias;
    TRY(read_rnn(handle, descriptor, &rnn));
    REFUSE_IF(size < rnn_weight_bytes(&rnn), BAD_PARAM);
    TRY(rnn_locate(&rnn, pseudo_layer, id, &matrix, &bias));
    TRY(report(&rnn, matrix, space, matrix_desc, matrix_address));
    return report(&rnn, bias, space, bias_desc, bias_address);
}

int sim_cudnnGetRNNTempSpaceSizes(const struct handle *handle, const void *descriptor, int mode,
                                  const void *x_desc, size_t *workspace_size, size_t *reserve_size)
{
    struct rnn rnn;
    struct sequences x;
    TRY(read_rnn(handle, descriptor, &rnn));
    TRY(sequences_read(x_desc, &x));
    TRY(rnn_check(&rnn, &x, NULL, NULL, NULL));
    REFUSE_IF(mode != INFERENCE && mode != TRAINING, BAD_PARAM);
    PUT(workspace_size, rnn_space_bytes(&rnn, &x));
    PUT(reserve_size, mode == TRAINING ? rnn_space_bytes(&rnn, &x) : 0);
    return 0;
}

struct space {
    const void *start;
    size_t size;
};

static int check(const struct handle *handle, const void *descriptor, int mode, const void *x_desc,
                 const void *y_desc, const void *h_desc, const void *c_desc, size_t weight_size,
                 struct space workspace, struct space reserve)
{
    struct rnn rnn;
    struct sequences x, y;
    TRY(read_rnn(handle, descriptor, &rnn));
    TRY(sequences_read(x_desc, &x));
    TRY(sequences_read(y_desc, &y));
    REFUSE_IF(mode != INFERENCE && mode != TRAINING, BAD_PARAM);
    REFUSE_IF(weight_size < rnn_weight_bytes(&rnn), BAD_PARAM);
    TRY(rnn_check(&rnn, &x, &y, h_desc, c_desc));
    TRY(rnn_check_space(&rnn, &x, workspace.start, workspace.size));
    return mode == TRAINING ? rnn_check_space(&rnn, &x, reserve.start, reserve.size) : 0;
}

int sim_cudnnRNNForward(const struct handle *handle, const void *descriptor, int mode,
                        const int *lengths, const void *x_desc, const void *x, const void *y_desc,
                        void *y, const void *h_desc, const void *hx, void *hy, const void *c_desc,
                        const void *cx, void *cy, size_t weight_size, const void *weights,
                        size_t workspace_size, void *workspace, size_t reserve_size, void *reserve)
{
    TRY(none_null(POINTERS(x, y, weights)));
    TRY(check(handle, descriptor, mode, x_desc, y_desc, h_desc, c_desc, weight_size,
              (struct space){workspace, workspace_size}, (struct space){reserve, reserve_size}));
    struct rnn rnn;
    struct sequences input;
    TRY(read_rnn(handle, descriptor, &rnn));
    TRY(sequences_read(x_desc, &input));
    struct job job = {rnn_is_plain(&rnn, &input, mode == TRAINING) ? calculate_rnn : NULL, .x = x,
                      .w = weights, .y = y, .rnn = {rnn, input.steps, input.batch, hx, cx, hy, cy}};
    return compute_job(handle, &job, POINTERS(lengths, x, y, hx, hy, weights, workspace));
}

int sim_cudnnRNNBackwardData_v8(const struct handle *handle, const void *descriptor,
                                const int *lengths, const void *y_desc, const void *y,
                                const void *dy, const void *x_desc, void *dx, const void *h_desc,
                                const void *hx, const void *dhy, void *dhx, const void *c_desc,
                                const void *cx UNUSED, const void *dcy UNUSED, void *dcx UNUSED,
                                size_t weight_size, const void *weights, size_t workspace_size,
                                void *workspace, size_t reserve_size, void *reserve)
{
    TRY(none_null(POINTERS(y, dy, dx, weights)));
    TRY(check(handle, descriptor, TRAINING, x_desc, y_desc, h_desc, c_desc, weight_size,
              (struct space){workspace, workspace_size}, (struct space){reserve, reserve_size}));
    return compute(handle, POINTERS(lengths, y, dy, dx, hx, dhy, dhx, weights, workspace, reserve));
}

int sim_cudnnRNNBackwardWeights_v8(const struct handle *handle, const void *descriptor,
                                   int sets_gradient, const int *lengths, const void *x_desc,
                                   const void *x, const void *h_desc, const void *hx,
                                   const void *y_desc, const void *y, size_t weight_size,
                                   void *gradient, size_t workspace_size, void *workspace,
                                   size_t reserve_size, void *reserve)
{
    TRY(none_null(POINTERS(x, y, gradient)));
    TRY(check(handle, descriptor, TRAINING, x_desc, y_desc, h_desc, NULL, weight_size,
              (struct space){workspace, workspace_size}, (struct space){reserve, reserve_size}));
    /* The API reference has only CUDNN_WGRAD_MODE_ADD as implemented. */
    REFUSE_IF(sets_gradient && call_major() < 9, NOT_SUPPORTED);
    return compute(handle, POINTERS(lengths, x, hx, y, gradient, workspace, reserve));
}

int sim_cudnnBuildRNNDynamic(const struct handle *handle, const void *descriptor)
{
    struct rnn rnn;
    return read_rnn(handle, descriptor, &rnn);
}

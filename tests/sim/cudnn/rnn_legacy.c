/* The RNN calls of cuDNN 7, which 8 keeps. Their setter needs a real handle, so the descriptor's
 * contents are kept here. The input's size and type come with each call. */
#include "core/objects.h"
#include "cudnn/results.h"
#include "sim_reals.h"

enum { NCHW, ALGORITHMS = 3 };

int sim_cudnnSetRNNDescriptor_v5(void *descriptor, int hidden, int layers, void *dropout,
                                 int skips_input, int bidirectional, int cell, int precision)
{
    REFUSE_IF(!descriptor || hidden < 1 || layers < 1, BAD_PARAM);
    REFUSE_IF((unsigned)skips_input > 1 || (unsigned)bidirectional > 1 ||
                  (unsigned)cell > CELL_GRU || (unsigned)precision > HALF,
              BAD_PARAM);
    struct rnn *rnn = object_new(OBJECT_RNN, descriptor, sizeof *rnn);
    *rnn = (struct rnn){.cell = cell,
                        .bias_mode = 2,
                        .bidirectional = bidirectional,
                        .skips_input = skips_input,
                        .precision = precision,
                        .hidden = hidden,
                        .projection = hidden,
                        .layers = layers,
                        .dropout = dropout};
    return 0;
}

static int find(const struct handle *handle, const void *descriptor, struct rnn **rnn)
{
    TRY(handle_check(handle));
    *rnn = object_find(OBJECT_RNN, descriptor);
    return *rnn ? 0 : refuse(BAD_PARAM, "rnnDesc is not set");
}

int sim_cudnnSetRNNDescriptor_v6(const struct handle *handle, void *descriptor, int hidden,
                                 int layers, void *dropout, int skips_input, int bidirectional,
                                 int cell, int algorithm, int precision)
{
    struct rnn *rnn;
    TRY(handle_check(handle));
    REFUSE_IF((unsigned)algorithm >= ALGORITHMS, BAD_PARAM);
    TRY(sim_cudnnSetRNNDescriptor_v5(descriptor, hidden, layers, dropout, skips_input,
                                     bidirectional, cell, precision));
    TRY(find(handle, descriptor, &rnn));
    rnn->algorithm = algorithm;
    return 0;
}

int sim_cudnnGetRNNDescriptor(const struct handle *handle, const void *descriptor, int *hidden,
                              int *layers, void **dropout, int *skips_input, int *bidirectional,
                              int *cell, int *algorithm, int *precision)
{
    struct rnn *rnn;
    TRY(find(handle, descriptor, &rnn));
    PUT(hidden, rnn->hidden);
    PUT(layers, rnn->layers);
    PUT(dropout, rnn->dropout);
    PUT(skips_input, rnn->skips_input);
    PUT(bidirectional, rnn->bidirectional);
    PUT(cell, rnn->cell);
    PUT(algorithm, rnn->algorithm);
    PUT(precision, rnn->precision);
    return 0;
}

int sim_cudnnSetRNNBiasMode(void *descriptor, int mode)
{
    struct rnn *rnn = object_find(OBJECT_RNN, descriptor);
    TRY(real_cudnnSetRNNBiasMode(descriptor, mode));
    if (rnn)
        rnn->bias_mode = mode;
    return 0;
}

int sim_cudnnSetRNNProjectionLayers(const struct handle *handle, void *descriptor, int recurrent,
                                    int output)
{
    struct rnn *rnn;
    TRY(find(handle, descriptor, &rnn));
    REFUSE_IF(recurrent < 1 || recurrent > rnn->hidden || output, BAD_PARAM);
    REFUSE_IF(rnn->cell != CELL_LSTM && recurrent != rnn->hidden, NOT_SUPPORTED);
    rnn->projection = recurrent;
    return 0;
}

int sim_cudnnDestroyRNNDescriptor(void *descriptor)
{
    object_delete(OBJECT_RNN, descriptor);
    return real_cudnnDestroyRNNDescriptor(descriptor);
}

/* One tensor for each step, whose batch may only shrink (cuDNN 7 Developer Guide). */
static int read_steps(int steps, const void *const *descriptors, struct sequences *it)
{
    struct tensor first, step;
    REFUSE_IF(steps < 1 || !descriptors, BAD_PARAM);
    TRY(tensor_read(descriptors[0], &first));
    *it = (struct sequences){first.type, steps, first.dims[0], first.dims[1], false, true};
    for (int i = 1, batch = it->batch; i < steps; i++, batch = step.dims[0]) {
        TRY(tensor_read(descriptors[i], &step));
        REFUSE_IF(step.dims[0] > batch || step.dims[1] != it->width || step.type != it->type,
                  BAD_PARAM);
        it->is_plain &= step.dims[0] == it->batch;
    }
    return 0;
}

/* A call's network and data. */
struct problem {
    const struct handle *handle;
    struct rnn rnn;
    struct sequences x, y;
};

static int read_network(const struct handle *handle, const void *descriptor, struct problem *it)
{
    struct rnn *rnn;
    TRY(find(handle, descriptor, &rnn));
    it->handle = handle;
    it->rnn = *rnn;
    it->rnn.input = it->x.width;
    it->rnn.type = it->x.type;
    return rnn_check(&it->rnn, &it->x, NULL, NULL, NULL);
}

static int read_stepped(const struct handle *handle, const void *descriptor, int steps,
                        const void *const *x_descs, const void *const *y_descs, struct problem *it)
{
    TRY(read_steps(steps, x_descs, &it->x));
    TRY(read_steps(steps, y_descs, &it->y));
    return read_network(handle, descriptor, it);
}

static int read_packed(const struct handle *handle, const void *descriptor, const void *x_desc,
                       const void *y_desc, struct problem *it)
{
    TRY(sequences_read(x_desc, &it->x));
    TRY(sequences_read(y_desc, &it->y));
    return read_network(handle, descriptor, it);
}

static int check_run(const struct problem *it, const void *h_desc, const void *c_desc,
                     const void *w_desc, const void *workspace, size_t workspace_size)
{
    struct tensor w;
    TRY(filter_read(w_desc, &w));
    REFUSE_IF(tensor_elements(&w) * type_size(w.type) < rnn_weight_bytes(&it->rnn), BAD_PARAM);
    TRY(rnn_check(&it->rnn, &it->x, &it->y, h_desc, c_desc));
    return rnn_check_space(&it->rnn, &it->x, workspace, workspace_size);
}

static int run(const struct problem *it, const void *h_desc, const void *c_desc, const void *w_desc,
               const void *workspace, size_t workspace_size, const void *const *data, size_t count)
{
    TRY(check_run(it, h_desc, c_desc, w_desc, workspace, workspace_size));
    return compute_all(it->handle, data, count);
}

static int run_forward(const struct problem *it, bool trains, struct job job)
{
    TRY(none_null(POINTERS(job.x, job.w, job.y)));
    job.calculate = rnn_is_plain(&it->rnn, &it->x, trains) ? calculate_rnn : NULL;
    job.rnn.network = it->rnn;
    job.rnn.steps = it->x.steps;
    job.rnn.batch = it->x.batch;
    return compute_job(it->handle, &job, POINTERS(job.x, job.w, job.y));
}

int sim_cudnnGetRNNParamsSize(const struct handle *handle, const void *descriptor,
                              const void *x_desc, size_t *size, int type)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, 1, &x_desc, &x_desc, &it));
    REFUSE_IF(!size || type != it.x.type, BAD_PARAM);
    *size = rnn_weight_bytes(&it.rnn);
    return 0;
}

int sim_cudnnGetRNNWorkspaceSize(const struct handle *handle, const void *descriptor, int steps,
                                 const void *const *x_descs, size_t *size)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, steps, x_descs, x_descs, &it));
    REFUSE_IF(!size, BAD_PARAM);
    *size = rnn_space_bytes(&it.rnn, &it.x);
    return 0;
}

int sim_cudnnGetRNNLinLayerMatrixParams(const struct handle *handle, const void *descriptor,
                                        int pseudo_layer, const void *x_desc,
                                        const void *w_desc UNUSED, const char *w, int id,
                                        void *found_desc, const void **address)
{
    struct problem it;
    struct weights matrix, bias;
    TRY(read_stepped(handle, descriptor, 1, &x_desc, &x_desc, &it));
    TRY(rnn_locate(&it.rnn, pseudo_layer, id, &matrix, &bias));
    struct weights found = strstr(call_function()->name, "Bias") ? bias : matrix;
    const int dims[] = {1, found.rows, found.columns};
    PUT(address, found.rows ? (const void *)((uintptr_t)w + found.offset) : NULL);
    return found.rows ? real_cudnnSetFilterNdDescriptor(found_desc, it.x.type, NCHW, 3, dims) : 0;
}

int sim_cudnnRNNForwardInference(const struct handle *handle, const void *descriptor, int steps,
                                 const void *const *x_descs, const void *x, const void *h_desc,
                                 const void *hx, const void *c_desc, const void *cx,
                                 const void *w_desc, const void *w, const void *const *y_descs,
                                 const void *y, const void *hy_desc UNUSED, const void *hy,
                                 const void *cy_desc UNUSED, const void *cy, const void *workspace,
                                 size_t workspace_size)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, steps, x_descs, y_descs, &it));
    TRY(check_run(&it, h_desc, c_desc, w_desc, workspace, workspace_size));
    return run_forward(&it, false, (struct job){.x = x, w, y, .rnn = {.hx = hx, cx, hy, cy}});
}

int sim_cudnnRNNForwardTraining(const struct handle *handle, const void *descriptor, int steps,
                                const void *const *x_descs, const void *x, const void *h_desc,
                                const void *hx, const void *c_desc, const void *cx,
                                const void *w_desc, const void *w, const void *const *y_descs,
                                const void *y, const void *hy_desc UNUSED, const void *hy,
                                const void *cy_desc UNUSED, const void *cy, const void *workspace,
                                size_t workspace_size, const void *reserve, size_t reserve_size)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, steps, x_descs, y_descs, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    TRY(check_run(&it, h_desc, c_desc, w_desc, workspace, workspace_size));
    return run_forward(&it, true, (struct job){.x = x, w, y, .rnn = {.hx = hx, cx, hy, cy}});
}

int sim_cudnnRNNBackwardData(
    const struct handle *handle, const void *descriptor, int steps, const void *const *y_descs,
    const void *y, const void *const *dy_descs UNUSED, const void *dy, const void *dhy_desc UNUSED,
    const void *dhy UNUSED, const void *dcy_desc UNUSED, const void *dcy UNUSED, const void *w_desc,
    const void *w, const void *h_desc, const void *hx UNUSED, const void *c_desc,
    const void *cx UNUSED, const void *const *x_descs, const void *dx, const void *dhx_desc UNUSED,
    const void *dhx UNUSED, const void *dcx_desc UNUSED, const void *dcx UNUSED,
    const void *workspace, size_t workspace_size, const void *reserve, size_t reserve_size)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, steps, x_descs, y_descs, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    return run(&it, h_desc, c_desc, w_desc, workspace, workspace_size, POINTERS(y, dy, w, dx));
}

int sim_cudnnRNNBackwardWeights(const struct handle *handle, const void *descriptor, int steps,
                                const void *const *x_descs, const void *x, const void *h_desc,
                                const void *hx UNUSED, const void *const *y_descs, const void *y,
                                const void *workspace, size_t workspace_size, const void *w_desc,
                                const void *dw, const void *reserve, size_t reserve_size)
{
    struct problem it;
    TRY(read_stepped(handle, descriptor, steps, x_descs, y_descs, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    return run(&it, h_desc, NULL, w_desc, workspace, workspace_size, POINTERS(x, y, dw));
}

int sim_cudnnRNNForwardInferenceEx(const struct handle *handle, const void *descriptor,
                                   const void *x_desc, const void *x, const void *h_desc,
                                   const void *hx UNUSED, const void *c_desc, const void *cx UNUSED,
                                   const void *w_desc, const void *w, const void *y_desc,
                                   const void *y, const void *hy_desc UNUSED, const void *hy UNUSED,
                                   const void *cy_desc UNUSED, const void *cy UNUSED,
                                   const void *reserved0 UNUSED, const void *reserved1 UNUSED,
                                   const void *reserved2 UNUSED, const void *reserved3 UNUSED,
                                   const void *reserved4 UNUSED, const void *reserved5 UNUSED,
                                   const void *reserved6 UNUSED, const void *reserved7 UNUSED,
                                   const void *workspace, size_t workspace_size)
{
    struct problem it;
    TRY(read_packed(handle, descriptor, x_desc, y_desc, &it));
    return run(&it, h_desc, c_desc, w_desc, workspace, workspace_size, POINTERS(x, w, y));
}

int sim_cudnnRNNForwardTrainingEx(
    const struct handle *handle, const void *descriptor, const void *x_desc, const void *x,
    const void *h_desc, const void *hx UNUSED, const void *c_desc, const void *cx UNUSED,
    const void *w_desc, const void *w, const void *y_desc, const void *y,
    const void *hy_desc UNUSED, const void *hy UNUSED, const void *cy_desc UNUSED,
    const void *cy UNUSED, const void *reserved0 UNUSED, const void *reserved1 UNUSED,
    const void *reserved2 UNUSED, const void *reserved3 UNUSED, const void *reserved4 UNUSED,
    const void *reserved5 UNUSED, const void *reserved6 UNUSED, const void *reserved7 UNUSED,
    const void *workspace, size_t workspace_size, const void *reserve, size_t reserve_size)
{
    struct problem it;
    TRY(read_packed(handle, descriptor, x_desc, y_desc, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    return run(&it, h_desc, c_desc, w_desc, workspace, workspace_size, POINTERS(x, w, y));
}

int sim_cudnnRNNBackwardDataEx(
    const struct handle *handle, const void *descriptor, const void *y_desc, const void *y,
    const void *dy_desc UNUSED, const void *dy, const void *reserved0 UNUSED,
    const void *reserved1 UNUSED, const void *dhy_desc UNUSED, const void *dhy UNUSED,
    const void *dcy_desc UNUSED, const void *dcy UNUSED, const void *w_desc, const void *w,
    const void *h_desc, const void *hx UNUSED, const void *c_desc, const void *cx UNUSED,
    const void *x_desc, const void *dx, const void *dhx_desc UNUSED, const void *dhx UNUSED,
    const void *dcx_desc UNUSED, const void *dcx UNUSED, const void *reserved2 UNUSED,
    const void *reserved3 UNUSED, const void *workspace, size_t workspace_size, const void *reserve,
    size_t reserve_size)
{
    struct problem it;
    TRY(read_packed(handle, descriptor, x_desc, y_desc, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    return run(&it, h_desc, c_desc, w_desc, workspace, workspace_size, POINTERS(y, dy, w, dx));
}

int sim_cudnnRNNBackwardWeightsEx(const struct handle *handle, const void *descriptor,
                                  const void *x_desc, const void *x, const void *h_desc,
                                  const void *hx UNUSED, const void *y_desc, const void *y,
                                  const void *workspace, size_t workspace_size, const void *w_desc,
                                  const void *dw, const void *reserve, size_t reserve_size)
{
    struct problem it;
    TRY(read_packed(handle, descriptor, x_desc, y_desc, &it));
    TRY(rnn_check_space(&it.rnn, &it.x, reserve, reserve_size));
    return run(&it, h_desc, NULL, w_desc, workspace, workspace_size, POINTERS(x, y, dw));
}

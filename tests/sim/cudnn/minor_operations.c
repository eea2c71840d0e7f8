/* Local response normalisation, spatial transformers and CTC loss. Only their tensors are checked.
 */
#include "cudnn/tensor.h"

static int check_alike(const void *a_desc, const void *b_desc)
{
    struct tensor a, b;
    TRY(tensor_read(a_desc, &a));
    return tensor_read_like(b_desc, &a, &b);
}

int sim_cudnnLRNCrossChannelForward(const struct handle *handle, const void *norm, int mode,
                                    const void *alpha, const void *x_desc, const void *x,
                                    const void *beta, const void *y_desc, void *y)
{
    REFUSE_IF(!norm || mode || !alpha || !beta, BAD_PARAM);
    TRY(check_alike(x_desc, y_desc));
    return compute_all(handle, POINTERS(x, y));
}

int sim_cudnnLRNCrossChannelBackward(const struct handle *handle, const void *norm, int mode,
                                     const void *alpha, const void *y_desc, const void *y,
                                     const void *dy_desc, const void *dy, const void *x_desc,
                                     const void *x, const void *beta, const void *dx_desc, void *dx)
{
    REFUSE_IF(!norm || mode || !alpha || !beta, BAD_PARAM);
    TRY(check_alike(x_desc, y_desc));
    TRY(check_alike(x_desc, dx_desc));
    TRY(check_alike(y_desc, dy_desc));
    return compute_all(handle, POINTERS(x, y, dx, dy));
}

int sim_cudnnSpatialTfGridGeneratorForward(const struct handle *handle, const void *transformer,
                                           const void *from, void *to)
{
    REFUSE_IF(!transformer, BAD_PARAM);
    return compute_all(handle, POINTERS(from, to));
}

int sim_cudnnSpatialTfSamplerForward(const struct handle *handle, const void *transformer,
                                     const void *alpha, const void *x_desc, const void *x,
                                     const void *grid, const void *beta, const void *y_desc,
                                     void *y)
{
    struct tensor input, output;
    TRY(none_null(POINTERS(transformer, alpha, beta)));
    TRY(tensor_read(x_desc, &input));
    TRY(tensor_read(y_desc, &output));
    return compute_all(handle, POINTERS(x, grid, y));
}

int sim_cudnnSpatialTfSamplerBackward(const struct handle *handle, const void *transformer,
                                      const void *alpha, const void *x_desc, const void *x,
                                      const void *beta, const void *dx_desc, void *dx,
                                      const void *grid_alpha, const void *dy_desc, const void *dy,
                                      const void *grid, const void *grid_beta, void *dgrid)
{
    TRY(none_null(POINTERS(transformer, alpha, beta, grid_alpha, grid_beta, dy_desc)));
    TRY(check_alike(x_desc, dx_desc));
    return compute_all(handle, POINTERS(x, dx, dy, grid, dgrid));
}

static int check_loss(const struct handle *handle, const void *loss, const void *probabilities,
                      const void *gradients)
{
    TRY(handle_check(handle));
    REFUSE_IF(!loss, BAD_PARAM);
    return check_alike(probabilities, gradients ? gradients : probabilities);
}

int sim_cudnnGetCTCLossWorkspaceSize_v8(const struct handle *handle, int algorithm UNUSED,
                                        const void *loss, const void *probabilities,
                                        const void *gradients, size_t *size)
{
    REFUSE_IF(!size, BAD_PARAM);
    *size = 0;
    return check_loss(handle, loss, probabilities, gradients);
}

int sim_cudnnGetCTCLossWorkspaceSize(const struct handle *handle, const void *probabilities,
                                     const void *gradients, const int *labels,
                                     const int *label_lengths, const int *lengths, int algorithm,
                                     const void *loss, size_t *size)
{
    TRY(none_null(POINTERS(labels, label_lengths, lengths)));
    return sim_cudnnGetCTCLossWorkspaceSize_v8(handle, algorithm, loss, probabilities, gradients,
                                               size);
}

int sim_cudnnCTCLoss_v8(const struct handle *handle, int algorithm UNUSED, const void *loss,
                        const void *probabilities_desc, const void *probabilities,
                        const int *labels, const int *label_lengths, const int *lengths,
                        void *costs, const void *gradients_desc, void *gradients)
{
    TRY(none_null(POINTERS(probabilities, labels, label_lengths, lengths, costs)));
    TRY(check_loss(handle, loss, probabilities_desc, gradients_desc));
    return compute(handle, POINTERS(probabilities, costs, gradients));
}

int sim_cudnnCTCLoss(const struct handle *handle, const void *probabilities_desc,
                     const void *probabilities, const int *labels, const int *label_lengths,
                     const int *lengths, void *costs, const void *gradients_desc, void *gradients,
                     int algorithm, const void *loss)
{
    return sim_cudnnCTCLoss_v8(handle, algorithm, loss, probabilities_desc, probabilities, labels,
                               label_lengths, lengths, costs, gradients_desc, gradients);
}

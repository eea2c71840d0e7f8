#include "cudnn/rnn.h"

#include "cudnn/dropout.h"
#include "cudnn/release.h"
#include "sim_reals.h"

enum { BATCH_MAJOR = 2 };

/* By cudnnRNNBiasMode_t: whether the input and the state have a bias. */
static const bool has_bias[4][2] = {{false, false}, {true, false}, {true, true}, {false, true}};

int rnn_gates(const struct rnn *rnn)
{
    return rnn->cell == CELL_LSTM ? 4 : rnn->cell == CELL_GRU ? 3 : 1;
}

int rnn_directions(const struct rnn *rnn)
{
    return rnn->bidirectional ? 2 : 1;
}

/* The ids run over the input's gates, the state's gates, and then the projection (cudnn_adv.h). */
static struct weights shape_of(const struct rnn *rnn, int pseudo_layer, int id, bool bias)
{
    int side = id / rnn_gates(rnn);
    bool first = pseudo_layer < rnn_directions(rnn);
    if (side == 2)
        return (struct weights){0, !bias && rnn->projection < rnn->hidden ? rnn->projection : 0,
                                rnn->hidden};
    if (bias)
        return (struct weights){0, has_bias[rnn->bias_mode & 3][side] ? rnn->hidden : 0, 1};
    if (side == 1)
        return (struct weights){0, rnn->hidden, rnn->projection};
    return (struct weights){0, first && rnn->skips_input ? 0 : rnn->hidden,
                            first ? rnn->input : rnn->projection * rnn_directions(rnn)};
}

/* All matrices come first and then all biases, as JAX finds (jax/experimental/rnn.py). Gives the
 * size of the whole, and places the wanted pair. */
static size_t lay_out(const struct rnn *rnn, int wanted_layer, int wanted_id,
                      struct weights found[2])
{
    size_t offset = 0;
    for (int bias = 0; bias < 2; bias++) {
        for (int layer = 0; layer < rnn->layers * rnn_directions(rnn); layer++) {
            for (int id = 0; id <= 2 * rnn_gates(rnn); id++) {
                struct weights it = shape_of(rnn, layer, id, bias);
                it.offset = offset;
                if (layer == wanted_layer && id == wanted_id)
                    found[bias] = it;
                offset += (size_t)it.rows * (size_t)it.columns * type_size(rnn->type);
            }
        }
    }
    return offset;
}

size_t rnn_weight_bytes(const struct rnn *rnn)
{
    struct weights unused[2];
    return lay_out(rnn, -1, -1, unused);
}

int rnn_locate(const struct rnn *rnn, int pseudo_layer, int id, struct weights *matrix,
               struct weights *bias)
{
    struct weights found[2] = {{0}};
    REFUSE_IF(pseudo_layer < 0 || pseudo_layer >= rnn->layers * rnn_directions(rnn), BAD_PARAM);
    REFUSE_IF(id < 0 || id >= 2 * rnn_gates(rnn) + (rnn->cell == CELL_LSTM), BAD_PARAM);
    lay_out(rnn, pseudo_layer, id, found);
    PUT(matrix, found[0]);
    PUT(bias, found[1]);
    return 0;
}

/* Our own figure, for the workspace and the reserve alike: one value for each gate. */
size_t rnn_space_bytes(const struct rnn *rnn, const struct sequences *x)
{
    size_t cells =
        (size_t)x->steps * (size_t)x->batch * (size_t)rnn->layers * (size_t)rnn_directions(rnn);
    return cells * (size_t)rnn->hidden * (size_t)rnn_gates(rnn) * type_size(rnn->type);
}

int rnn_check_space(const struct rnn *rnn, const struct sequences *x, const void *space,
                    size_t size)
{
    REFUSE_IF(!space || size < rnn_space_bytes(rnn, x), BAD_PARAM);
    return 0;
}

bool rnn_is_plain(const struct rnn *rnn, const struct sequences *x, bool trains)
{
    bool drops = trains && rnn->layers > 1 && dropout_share(rnn->dropout) > 0;
    return x->is_plain && rnn->type == FLOAT && rnn->projection == rnn->hidden &&
           !rnn->skips_input && !drops;
}

static bool has_zero(const int *lengths, int count)
{
    for (int i = 0; lengths && i < count; i++)
        if (!lengths[i])
            return true;
    return false;
}

int sequences_read(const void *descriptor, struct sequences *it)
{
    int layout;
    double fill;
    *it = (struct sequences){0};
    REFUSE_IF(!descriptor, BAD_PARAM);
    TRY(real_cudnnGetRNNDataDescriptor(descriptor, &it->type, &layout, &it->steps, &it->batch,
                                       &it->width, 0, NULL, &fill));
    REFUSE_IF(it->batch < 1, BAD_PARAM);
    int *lengths = resized(NULL, (size_t)it->batch, sizeof *lengths);
    int status = real_cudnnGetRNNDataDescriptor(descriptor, &it->type, &layout, &it->steps,
                                                &it->batch, &it->width, it->batch, lengths, &fill);
    it->has_empty = !status && has_zero(lengths, it->batch);
    it->is_plain = !status && layout != BATCH_MAJOR;
    for (int i = 0; it->is_plain && i < it->batch; i++)
        it->is_plain = lengths[i] == it->steps;
    free(lengths);
    return status;
}

int sim_cudnnSetRNNDataDescriptor(void *descriptor, int type, int layout, int steps, int batch,
                                  int width, const int *lengths, void *fill)
{
    /* cuDNN 8.0.5's release notes allow it. */
    if (release_between(RELEASE(8, 0, 0), RELEASE(8, 0, 5)))
        REFUSE_IF(has_zero(lengths, batch), BAD_PARAM);
    return real_cudnnSetRNNDataDescriptor(descriptor, type, layout, steps, batch, width, lengths,
                                          fill);
}

static int check_state(const struct rnn *rnn, const void *descriptor, int batch, int width)
{
    struct tensor state;
    if (!descriptor)
        return 0;
    TRY(tensor_read(descriptor, &state));
    REFUSE_IF(state.dims[0] != rnn->layers * rnn_directions(rnn) || state.dims[1] != batch ||
                  state.dims[2] != width,
              BAD_PARAM);
    return 0;
}

/* The API reference, cudnnRNNForward. */
int rnn_check(const struct rnn *rnn, const struct sequences *x, const struct sequences *y,
              const void *h_desc, const void *c_desc)
{
    REFUSE_IF(x->width != rnn->input || x->type != rnn->type, BAD_PARAM);
    REFUSE_IF(rnn->skips_input && rnn->input != rnn->hidden, BAD_PARAM);
    REFUSE_IF(!gpu_has_type(rnn->type), ARCH_MISMATCH);
    if (!y)
        return 0;
    REFUSE_IF(y->steps != x->steps || y->batch != x->batch || y->type != x->type, BAD_PARAM);
    REFUSE_IF(y->width != rnn->projection * rnn_directions(rnn), BAD_PARAM);
    TRY(check_state(rnn, h_desc, x->batch, rnn->projection));
    TRY(check_state(rnn, rnn->cell == CELL_LSTM ? c_desc : NULL, x->batch, rnn->hidden));
    /* jax-ml/jax#17966 names no release; 8.9 was the current one. */
    if (release_between(RELEASE(8, 9, 0), RELEASE(9, 0, 0)))
        REFUSE_IF(x->has_empty, EXECUTION_FAILED);
    return 0;
}

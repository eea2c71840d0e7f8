/* The formulas are those of the cuDNN Developer Guide and API reference. */
#include "cudnn/results.h"

#include <math.h>

/* Whether the filter's element `tap` meets the input, and where, for the output's element `at`. */
static bool meets(const struct convolution *it, const int *at, const int *tap, size_t *offset)
{
    int group = at[1] / (it->w.dims[0] / it->groups);
    *offset = (size_t)at[0] * (size_t)it->x.strides[0] +
              (size_t)(group * it->w.dims[1] + tap[1]) * (size_t)it->x.strides[1];
    for (int axis = 2; axis < it->x.rank; axis++) {
        int64_t step = it->flips ? it->w.dims[axis] - 1 - tap[axis] : tap[axis];
        int64_t place = (int64_t)at[axis] * it->strides[axis - 2] - it->pads[axis - 2] +
                        step * it->dilations[axis - 2];
        if (place < 0 || place >= it->x.dims[axis])
            return false;
        *offset += (size_t)place * (size_t)it->x.strides[axis];
    }
    return true;
}

float *calculate_convolution(const struct job *job)
{
    const struct convolution *it = &job->convolution;
    const float *x = tensor_floats(job->x, &it->x), *w = tensor_floats(job->w, &it->w);
    float *y = tensor_floats(job->y, &it->y);
    size_t outputs = tensor_elements(&it->y), taps = tensor_elements(&it->w) / it->w.dims[0];
    if (!x || !w || !y || (double)outputs * (double)taps > MOST_PRODUCTS)
        return NULL;
    for (size_t i = 0; i < outputs; i++) {
        int at[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
        size_t to = tensor_offset(&it->y, i, at), from;
        double sum = 0;
        for (size_t j = 0; j < taps; j++) {
            double weight = w[tensor_offset(&it->w, (size_t)at[1] * taps + j, tap)];
            sum += meets(it, at, tap, &from) ? weight * x[from] : 0;
        }
        blend(job, &y[to], sum);
    }
    return y;
}

/* The position of the `i`th of the values that share the parameters of this index. */
static size_t member(const struct job *job, size_t index, size_t i)
{
    const struct tensor *x = &job->norm.x;
    size_t image = tensor_elements(x) / (size_t)x->dims[0];
    size_t run = job->norm.spatial ? image / (size_t)x->dims[1] : 1;
    return i / run * image + index * run + i % run;
}

float *calculate_norm(const struct job *job)
{
    const __typeof__(job->norm) *it = &job->norm;
    size_t all = tensor_elements(&it->x);
    size_t count = it->spatial ? (size_t)it->x.dims[1] : all / (size_t)it->x.dims[0];
    const float *x = tensor_floats(job->x, &it->x);
    const float *scale = floats_at(it->scale, count), *bias = floats_at(it->bias, count);
    float *y = tensor_floats(job->y, &it->y);
    float *means = floats_at(it->mean, count), *variances = floats_at(it->variance, count);
    float *saved_means = floats_at(it->saved_mean, count);
    float *saved_variances = floats_at(it->saved_variance, count);
    bool trains = it->trains, runs = means && variances;
    if (!x || !y || !scale || !bias || (!trains && !runs) || (double)all > MOST_PRODUCTS)
        return NULL;
    for (size_t index = 0, members = all / count; index < count; index++) {
        int at[MAX_RANK];
        double sum = 0, squares = 0, n = (double)members;
        for (size_t i = 0; i < members; i++) {
            double value = x[tensor_offset(&it->x, member(job, index, i), at)];
            sum += value;
            squares += value * value;
        }
        double mean = trains ? sum / n : means[index];
        double variance = trains ? MAX(squares / n - mean * mean, 0) : variances[index];
        double inverse = 1 / sqrt(variance + it->epsilon);
        for (size_t i = 0; i < members; i++) {
            double value = x[tensor_offset(&it->x, member(job, index, i), at)];
            blend(job, &y[tensor_offset(&it->y, member(job, index, i), at)],
                  bias[index] + scale[index] * (value - mean) * inverse);
        }
        if (trains && runs) {
            means[index] = (float)(means[index] * (1 - it->factor) + mean * it->factor);
            variances[index] =
                (float)(variances[index] * (1 - it->factor) + variance * n / (n - 1) * it->factor);
        }
        if (saved_means && saved_variances) {
            saved_means[index] = (float)mean;
            saved_variances[index] = (float)inverse;
        }
    }
    return y;
}

/* One direction of one layer. Its ids are those of the input's gates and then the state's. */
struct layer {
    const struct rnn *network;
    const char *space;
    struct weights matrices[8], biases[8];
};

static double affine(const struct layer *layer, int id, int unit, const float *vector)
{
    struct weights matrix = layer->matrices[id], bias = layer->biases[id];
    const float *row =
        (const float *)(layer->space + matrix.offset) + (size_t)unit * matrix.columns;
    double sum = bias.rows ? ((const float *)(layer->space + bias.offset))[unit] : 0;
    for (int i = 0; i < matrix.columns; i++)
        sum += (double)row[i] * vector[i];
    return sum;
}

static double logistic(double value)
{
    return (1 + tanh(value / 2)) / 2;
}

static double next_state(const struct layer *layer, int unit, const float *x, const float *h,
                         float *c)
{
    double from_x[4] = {0}, from_h[4] = {0}, both[4] = {0};
    for (int gate = 0, gates = rnn_gates(layer->network); gate < gates; gate++) {
        from_x[gate] = affine(layer, gate, unit, x);
        from_h[gate] = affine(layer, gates + gate, unit, h);
        both[gate] = from_x[gate] + from_h[gate];
    }
    switch (layer->network->cell) {
    case CELL_RELU:
        return MAX(both[0], 0);
    case CELL_TANH:
        return tanh(both[0]);
    case CELL_LSTM:
        c[unit] = (float)(logistic(both[1]) * c[unit] + logistic(both[0]) * tanh(both[2]));
        return logistic(both[3]) * tanh((double)c[unit]);
    default:
        return logistic(both[1]) * h[unit] +
               logistic(-both[1]) * tanh(from_x[2] + logistic(both[0]) * from_h[2]);
    }
}

/* One sequence's part of hx or another state, or NULL if the call has none. */
static float *state_at(const struct job *job, const void *states, int pseudo_layer, int sequence)
{
    size_t hidden = (size_t)job->rnn.network.hidden;
    size_t before = ((size_t)pseudo_layer * (size_t)job->rnn.batch + (size_t)sequence) * hidden;
    float *all = floats_at(states, before + hidden);
    return all ? all + before : NULL;
}

static void copy_state(float *to, const float *from, size_t count)
{
    for (size_t i = 0; to && i < count; i++)
        to[i] = from ? from[i] : 0;
}

static void run_direction(const struct job *job, const char *space, int pseudo_layer,
                          const float *x, float *y)
{
    const __typeof__(job->rnn) *it = &job->rnn;
    struct layer layer = {.network = &it->network, .space = space};
    for (int id = 0; id < 2 * rnn_gates(&it->network); id++)
        rnn_locate(&it->network, pseudo_layer, id, &layer.matrices[id], &layer.biases[id]);
    size_t hidden = (size_t)it->network.hidden, ways = (size_t)rnn_directions(&it->network);
    size_t way = (size_t)pseudo_layer % ways;
    float *h = zeroed(2 * hidden * sizeof *h), *c = h + hidden;
    for (int sequence = 0; sequence < it->batch; sequence++) {
        copy_state(h, state_at(job, it->hx, pseudo_layer, sequence), hidden);
        copy_state(c, state_at(job, it->cx, pseudo_layer, sequence), hidden);
        for (int i = 0; i < it->steps; i++) {
            size_t row = (size_t)(way ? it->steps - 1 - i : i) * it->batch + sequence;
            float *output = y + (row * ways + way) * hidden;
            for (int unit = 0; unit < it->network.hidden; unit++)
                output[unit] =
                    (float)next_state(&layer, unit, x + row * layer.matrices->columns, h, c);
            copy_state(h, output, hidden);
        }
        copy_state(state_at(job, it->hy, pseudo_layer, sequence), h, hidden);
        if (it->network.cell == CELL_LSTM)
            copy_state(state_at(job, it->cy, pseudo_layer, sequence), c, hidden);
    }
    free(h);
}

float *calculate_rnn(const struct job *job)
{
    const struct rnn *network = &job->rnn.network;
    int ways = rnn_directions(network);
    size_t rows = (size_t)job->rnn.steps * (size_t)job->rnn.batch;
    size_t outputs = rows * (size_t)ways * (size_t)network->hidden;
    size_t weights = rnn_weight_bytes(network) / sizeof(float);
    const float *x = floats_at(job->x, rows * (size_t)network->input);
    const char *space = (const char *)floats_at(job->w, weights);
    float *y = floats_at(job->y, outputs);
    if (!x || !space || !y || (double)rows * (double)weights > MOST_PRODUCTS)
        return NULL;
    float *below = zeroed(outputs * sizeof *below);
    for (int layer = 0; layer < network->layers; layer++) {
        for (int way = 0; way < ways; way++)
            run_direction(job, space, layer * ways + way, layer ? below : x, y);
        memcpy(below, y, outputs * sizeof *below);
    }
    free(below);
    return y;
}

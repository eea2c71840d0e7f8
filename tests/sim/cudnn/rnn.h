/* What the RNN calls of every major share. */
#pragma once

#include "cudnn/tensor.h"

enum cell { CELL_RELU, CELL_TANH, CELL_LSTM, CELL_GRU };

struct rnn {
    int algorithm, cell, bias_mode, bidirectional, skips_input;
    int type, precision;
    int input, hidden, projection, layers;
    void *dropout;
};

/* A batch of sequences. */
struct sequences {
    int type, steps, batch, width;
    bool has_empty;
    bool is_plain; /* Step by step, with every sequence of full length. */
};

/* A matrix or a bias in the weight space. It has no rows if the network lacks it. */
struct weights {
    size_t offset;
    int rows, columns;
};

int rnn_gates(const struct rnn *rnn);
int rnn_directions(const struct rnn *rnn);
size_t rnn_weight_bytes(const struct rnn *rnn);
int rnn_locate(const struct rnn *rnn, int pseudo_layer, int id, struct weights *matrix,
               struct weights *bias);
size_t rnn_space_bytes(const struct rnn *rnn, const struct sequences *x);

/* Whether calculate_rnn covers the case. */
bool rnn_is_plain(const struct rnn *rnn, const struct sequences *x, bool trains);

int sequences_read(const void *descriptor, struct sequences *sequences);
/* `y` and the two state descriptors may be null. */
int rnn_check(const struct rnn *rnn, const struct sequences *x, const struct sequences *y,
              const void *h_desc, const void *c_desc);
int rnn_check_space(const struct rnn *rnn, const struct sequences *x, const void *space,
                    size_t size);

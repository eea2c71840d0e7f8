/* The few results that the simulated cuDNN does compute: forward passes on small float tensors.
 * The loops are plain, and share nothing with the fallback, whose results are held against them. */
#pragma once

#include "cudnn/convolution.h"
#include "cudnn/rnn.h"

/* Beyond this many products, a call computes nothing. */
#define MOST_PRODUCTS 4e6

/* Every pointer is a device address. The names are the API's. */
struct job {
    /* Returns the first value of y, on the host; or NULL, if it has written nothing. */
    float *(*calculate)(const struct job *job);
    enum defect defect;
    float alpha, beta;
    const void *x, *w, *y;
    union {
        struct convolution convolution;
        struct {
            struct tensor x, y;
            bool spatial, trains;
            double factor, epsilon;
            const void *scale, *bias, *mean, *variance, *saved_mean, *saved_variance;
        } norm;
        struct {
            struct rnn network;
            int steps, batch;
            const void *hx, *cx, *hy, *cy;
        } rnn;
    };
};

float *calculate_convolution(const struct job *job);
float *calculate_norm(const struct job *job);
float *calculate_rnn(const struct job *job);

/* The two are on the host. Read as floats, those of a double tensor are of no use, and unused. */
void job_scale(struct job *job, const void *alpha, const void *beta);
/* As `compute`, and the kernel does this job. */
int compute_job(const struct handle *handle, struct job *job, const void *const *pointers,
                size_t count);

/* Where the host reaches them. NULL unless they lie inside one allocation. */
float *floats_at(const void *address, size_t count);
float *tensor_floats(const void *address, const struct tensor *tensor);
/* From a position in the order of the dimensions: its coordinates, and where it lies. */
size_t tensor_offset(const struct tensor *tensor, size_t position, int coordinates[MAX_RANK]);
/* Does not read `*y` if beta is zero. */
void blend(const struct job *job, float *y, double result);

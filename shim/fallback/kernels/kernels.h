/* All kernels, as templates over the computing type. Include it after the platform: see gpu.cu. */
#pragma once

#include "fallback/kernels/activation.cu"
#include "fallback/kernels/contraction.cu"
#include "fallback/kernels/norm.cu"
#include "fallback/kernels/pool.cu"
#include "fallback/kernels/rnn.cu"
#include "fallback/kernels/softmax.cu"

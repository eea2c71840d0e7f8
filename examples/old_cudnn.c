/* Two failures of cuDNN 7 on an RTX 3090, of which only one comes from the GPU being too new.
 * `old_cudnn` runs a valid convolution. `old_cudnn rnn` describes sequences of which one is longer
 * than the padded batch. `tools/demo new-gpu` and `tools/demo rnn-length` run them. */
#include "support.h"

static void describe_sentences(void)
{
    /* The last was cut to 25 words, and then got a start and an end token. */
    const int lengths[] = {12, 25, 19, 27};
    cudnnRNNDataDescriptor_t sentences;
    check(cudnnCreateRNNDataDescriptor(&sentences));
    check(cudnnSetRNNDataDescriptor(sentences, CUDNN_DATA_FLOAT,
                                    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, 25, 4, 128, lengths,
                                    NULL));
}

int main(int count, char **arguments)
{
    (void)arguments;
    cudnnHandle_t handle;
    check(cudnnCreate(&handle));
    if (count > 1)
        describe_sentences();
    else
        convolve(handle, new_floats(IMAGES), new_floats(IMAGES), new_floats(IMAGES));
    puts("done");
    return 0;
}

// Throws past a failed call: once to a handler, and once out of main.
#include <cstdio>
#include <cudnn.h>
#include <stdexcept>

namespace model
{
struct Noisy {
    ~Noisy()
    {
        std::puts("unwound");
    }
};

template <typename T> void build(T batch)
{
    Noisy noisy;
    cudnnTensorDescriptor_t tensor;
    cudnnCreateTensorDescriptor(&tensor);
    cudnnStatus_t status =
        cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 1, 1, 1);
    if (status != CUDNN_STATUS_SUCCESS)
        throw std::runtime_error(cudnnGetErrorString(status));
}
} // namespace model

// NOLINTNEXTLINE(bugprone-exception-escape): that is the test.
int main()
{
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    try {
        model::build(0);
    } catch (const std::exception &error) {
        std::printf("caught %s\n", error.what());
    }
    model::build(-1);
}

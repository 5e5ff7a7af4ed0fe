// The optimizer's ops, on flat f32 tensors.
#include "array.cuh"

#define FOR_ELEMENTS(i, count) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

KERNEL adam(float* __restrict__ state, const float* __restrict__ gradient, unsigned count, float mean_gain,
            float mean_decay, float square_gain, float square_decay, float weight_decay, float rate,
            float root_scale, float floor) {
    float *weights = state, *means = weights + count, *squares = means + count;
    FOR_ELEMENTS(i, count) {
        const float g = gradient[i], weight = weights[i];
        const float mean = g * mean_gain + means[i] * mean_decay;
        const float square = g * g * square_gain + squares[i] * square_decay;
        weights[i] = weight * weight_decay - mean / (sqrtf(square) * root_scale + floor) * rate;
        means[i] = mean;
        squares[i] = square;
    }
}

// A partial sum for each block.
KERNEL sum_squares(float* sums, const float* __restrict__ x, unsigned count) {
    float sum = 0;
#pragma unroll 4
    FOR_ELEMENTS(i, count) sum += x[i] * x[i];
    sum = across_block(sum, Sum());
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

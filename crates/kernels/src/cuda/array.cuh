// What every kernel shares: tensors as `launch.rs` passes them, and reductions.
#pragma once
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "samesight needs a GPU of compute capability 8.0 or later"
#endif

#include <cuda_bf16.h>

#define KERNEL extern "C" __global__ void

using bf16 = __nv_bfloat16;
constexpr unsigned WARP = 32, ALL_LANES = 0xffffffff;

// A contiguous tensor, or none. The lowest bit of its address is set where it holds bf16, so that
// one kernel serves both dtypes: these kernels wait for memory, not for the branch.
struct Array {
    size_t tagged;

    __device__ explicit operator bool() const { return tagged != 0; }
    __device__ bool is_bf16() const { return tagged & 1; }
    template <class T> __device__ T* as() const { return reinterpret_cast<T*>(tagged & ~size_t(1)); }

    __device__ Array row(size_t index, unsigned width) const {
        return {tagged ? tagged + index * width * (is_bf16() ? 2 : 4) : 0};
    }
    __device__ float operator[](unsigned i) const {
        return is_bf16() ? __uint_as_float(unsigned(__ldg(as<unsigned short>() + i)) << 16) : __ldg(as<float>() + i);
    }
    __device__ void set(unsigned i, float value) const {
        if (is_bf16()) as<bf16>()[i] = __float2bfloat16(value);
        else as<float>()[i] = value;
    }
};

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Joins the values of each run of LANES threads, and gives all of them the result.
template <unsigned LANES = WARP, class Join> __device__ float across_lanes(float value, Join join) {
    for (unsigned distance = LANES / 2; distance; distance /= 2)
        value = join(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

template <class Join> __device__ float across_block(float value, Join join) {
    __shared__ float by_warp[WARP];
    value = across_lanes(value, join);
    __syncthreads();
    if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = by_warp[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) value = join(value, by_warp[warp]);
    return value;
}

// The block's threads share the columns of a row.
#define FOR_COLUMNS(i, width) _Pragma("unroll 4") for (unsigned i = threadIdx.x; i < (width); i += blockDim.x)

// Fills a row. Several values are read before any is written, to keep enough loads in flight.
template <class Value> __device__ void fill(Array out, unsigned width, Value value) {
    constexpr unsigned AHEAD = 4;
    for (unsigned first = threadIdx.x; first < width; first += AHEAD * blockDim.x) {
        float values[AHEAD];
#pragma unroll
        for (unsigned k = 0; k < AHEAD; k++) values[k] = value(min(first + k * blockDim.x, width - 1));
#pragma unroll
        for (unsigned k = 0; k < AHEAD; k++)
            if (first + k * blockDim.x < width) out.set(first + k * blockDim.x, values[k]);
    }
}

template <class Term> __device__ float sum_over(unsigned width, Term term) {
    float sum = 0;
    FOR_COLUMNS(i, width) sum += term(i);
    return across_block(sum, Sum());
}

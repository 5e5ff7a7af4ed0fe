// The ops that work on one row at a time. Each takes its result, its first input and that input's
// width, and runs a block per row.
#include <cfloat>

#include "array.cuh"

__device__ float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

// With a bias this is a layer norm, without one an RMS norm.
KERNEL normalise(Array out, Array all, unsigned width, Array weight, Array bias, float eps) {
    const Array x = all.row(blockIdx.x, width);
    const float mean = bias ? sum_over(width, [&](unsigned i) { return x[i]; }) / width : 0.0f;
    const float squares = sum_over(width, [&](unsigned i) { return (x[i] - mean) * (x[i] - mean); });
    const float inverse = rsqrtf(squares / width + eps);
    fill(out.row(blockIdx.x, width), width,
         [&](unsigned i) { return (x[i] - mean) * inverse * weight[i] + (bias ? bias[i] : 0.0f); });
}

KERNEL rms_norm_backward(Array out, Array all, unsigned width, Array weight, Array grads, float eps) {
    const Array x = all.row(blockIdx.x, width), grad = grads.row(blockIdx.x, width);
    const float inverse = rsqrtf(sum_over(width, [&](unsigned i) { return x[i] * x[i]; }) / width + eps);
    const float along_x =
        sum_over(width, [&](unsigned i) { return grad[i] * weight[i] * x[i]; }) * inverse * inverse / width;
    fill(out.row(blockIdx.x, width), width,
         [&](unsigned i) { return (grad[i] * weight[i] - x[i] * along_x) * inverse; });
}

KERNEL swiglu(Array out, Array all, unsigned width) {
    const unsigned half = width / 2;
    const Array gate = all.row(blockIdx.x, width), up = gate.row(1, half);
    fill(out.row(blockIdx.x, half), half, [&](unsigned i) { return gate[i] * sigmoid(gate[i]) * up[i]; });
}

KERNEL swiglu_backward(Array out, Array all, unsigned width, Array grads) {
    const unsigned half = width / 2;
    const Array gate = all.row(blockIdx.x, width), up = gate.row(1, half), grad = grads.row(blockIdx.x, half);
    const Array grad_gate = out.row(blockIdx.x, width);
    fill(grad_gate, half, [&](unsigned i) {
        const float open = sigmoid(gate[i]);
        return grad[i] * up[i] * (open + gate[i] * open * (1.0f - open));
    });
    fill(grad_gate.row(1, half), half, [&](unsigned i) { return grad[i] * gate[i] * sigmoid(gate[i]); });
}

// Turns the heads in the first `turned` columns.
KERNEL rotate(Array out, Array all, unsigned width, Array cosines, Array sines, unsigned half, unsigned turned) {
    const Array x = all.row(blockIdx.x, width);
    const Array cos = cosines.row(blockIdx.x, half), sin = sines.row(blockIdx.x, half);
    fill(out.row(blockIdx.x, width), width, [&](unsigned i) {
        if (i >= turned) return x[i];
        const unsigned pair = i % half;
        return x[i] * cos[pair] + (i / half % 2 ? x[i - half] : -x[i + half]) * sin[pair];
    });
}

KERNEL finish_product(Array out, Array all, unsigned width, Array bias, unsigned gelu, Array residuals) {
    const Array product = all.row(blockIdx.x, width), residual = residuals.row(blockIdx.x, width);
    fill(out.row(blockIdx.x, width), width, [&](unsigned i) {
        float y = product[i] + (bias ? bias[i] : 0.0f);
        if (gelu) y *= sigmoid(1.5957692f * y * (1.0f + 0.044715f * y * y));
        return y + (residual ? residual[i] : 0.0f);
    });
}

// A row's greatest entry, and its sum of exp(scale · (x - greatest)), in one pass.
__device__ float2 top_and_sum(Array x, unsigned width, float scale) {
    float top = -FLT_MAX, sum = 0;
    FOR_COLUMNS(i, width) {
        const float value = x[i], new_top = fmaxf(top, value);
        sum = sum * __expf((top - new_top) * scale) + __expf((value - new_top) * scale);
        top = new_top;
    }
    const float greatest = across_block(top, Max());
    return {greatest, across_block(sum * __expf((top - greatest) * scale), Sum())};
}

KERNEL softmax(Array out, Array all, unsigned width, float scale, Array totals) {
    const Array x = all.row(blockIdx.x, width);
    const float2 found = top_and_sum(x, width, scale);
    const float factor = (totals ? totals[blockIdx.x] : 1.0f) / found.y;
    fill(out.row(blockIdx.x, width), width, [&](unsigned i) { return __expf((x[i] - found.x) * scale) * factor; });
}

KERNEL log_sum_exp(Array out, Array all, unsigned width, float scale) {
    const float2 found = top_and_sum(all.row(blockIdx.x, width), width, scale);
    if (threadIdx.x == 0) out.set(blockIdx.x, found.x * scale + logf(found.y));
}

// Bisects on the bits of the threshold, which order positive floats as their values do.
KERNEL keep_likeliest(Array out, Array all, unsigned width, float top_p, float top_k) {
    const Array p = all.row(blockIdx.x, width);
    unsigned low = 0, high = __float_as_uint(2.0f);
    while (high - low > 1) {
        const unsigned middle = (low + high) / 2;
        float mass = 0, count = 0;
        FOR_COLUMNS(i, width) {
            const bool is_kept = p[i] >= __uint_as_float(middle);
            mass += is_kept ? p[i] : 0.0f;
            count += is_kept;
        }
        const bool has_mass = across_block(mass, Sum()) >= top_p, has_count = across_block(count, Sum()) >= top_k;
        (has_mass || has_count ? low : high) = middle;
    }
    fill(out.row(blockIdx.x, width), width, [&](unsigned i) { return p[i] < __uint_as_float(low) ? 0.0f : p[i]; });
}

// The sum of each run of `run` columns, a warp to a run.
KERNEL sum_runs(Array out, Array all, unsigned width, unsigned run) {
    const Array x = all.row(blockIdx.x, width), sums = out.row(blockIdx.x, width / run);
    for (unsigned index = threadIdx.x / WARP; index < width / run; index += blockDim.x / WARP) {
        float sum = 0;
#pragma unroll 4
        for (unsigned i = threadIdx.x % WARP; i < run; i += WARP) sum += x[index * run + i];
        sum = across_lanes(sum, Sum());
        if (threadIdx.x % WARP == 0) sums.set(index, sum);
    }
}

// A thread to a draw, in the host's arithmetic: the index, and its weight or NaN.
KERNEL pick(Array out, Array all, unsigned width, const unsigned* rows, const double* uniforms, unsigned draws) {
    const unsigned draw = blockIdx.x * blockDim.x + threadIdx.x;
    if (draw >= draws) return;
    const Array weights = all.row(rows[draw], width);
    double total = 0, sum = 0;
#pragma unroll 8
    for (unsigned i = 0; i < width; i++) total += weights[i];
    const double target = uniforms[draw] * total;
    unsigned index = 0;
#pragma unroll 8
    for (unsigned i = 0; i + 1 < width; i++) index += (sum += weights[i]) <= target;
    out.set(2 * draw, index);
    out.set(2 * draw + 1, isfinite(total) ? weights[index] : nanf(""));
}

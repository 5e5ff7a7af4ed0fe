// Tensor-core products on tiles of 64 vectors of up to D features, for a block of four warps.
// Each warp holds 16 rows of a result, in the register layout of `mma.m16n8k16`.
#pragma once
#include "array.cuh"

constexpr unsigned TILE = 64, THREADS = 128;

#define UNROLLED _Pragma("unroll")

// The padding puts the rows that one `ldmatrix` reads in different banks.
template <unsigned D> struct alignas(16) Tile {
    bf16 values[TILE][D + 8];
};

// This warp's rows of a result that is COLUMNS wide. A thread has two rows, and two neighbouring
// columns out of every eight.
template <unsigned COLUMNS> struct Sums {
    float values[COLUMNS / 8][4] = {};

    // Calls `visit(half, column, a, b)` for each two neighbours; `half` says in which of the rows.
    template <class Visit> __device__ void for_pairs(Visit visit) {
        UNROLLED for (unsigned n = 0; n < COLUMNS / 8; n++)
            UNROLLED for (unsigned half = 0; half < 2; half++)
                visit(half, n * 8 + threadIdx.x % 4 * 2, values[n][2 * half], values[n][2 * half + 1]);
    }

    // As `for_pairs`, with `other`'s values at the same places after this one's.
    template <class Visit> __device__ void for_pairs_with(const Sums& other, Visit visit) {
        UNROLLED for (unsigned n = 0; n < COLUMNS / 8; n++)
            UNROLLED for (unsigned half = 0; half < 2; half++)
                visit(half, n * 8 + threadIdx.x % 4 * 2, values[n][2 * half], values[n][2 * half + 1],
                      other.values[n][2 * half], other.values[n][2 * half + 1]);
    }
};

// The row of the tile that a thread's `half` of a `Sums` belongs to.
__device__ inline unsigned own_row(unsigned half) { return threadIdx.x / WARP * 16 + threadIdx.x % WARP / 4 + half * 8; }

// This warp's rows of a tile, as the left side of a product.
template <unsigned D> struct Fragments {
    unsigned values[D / 16][4];
};

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Starts copying. `source(row)` is a vector's address, or null for zeros; `spare` is any valid address.
template <unsigned D, class Source>
__device__ void start_loading(Tile<D>& tile, unsigned dim, const bf16* spare, Source source) {
    UNROLLED for (unsigned round = 0; round < TILE * D / 8 / THREADS; round++) {
        const unsigned chunk = round * THREADS + threadIdx.x, row = chunk / (D / 8), column = chunk % (D / 8) * 8;
        const bf16* vector = source(row);
        const bool exists = vector && column < dim;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&tile.values[row][column])),
                     "l"(exists ? vector + column : spare), "r"(exists ? 16 : 0)
                     : "memory");
    }
}

__device__ inline void finish_loading() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}

__device__ inline void load_matrices(unsigned (&r)[4], const bf16* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row)));
}

__device__ inline void load_matrices_transposed(unsigned (&r)[4], const bf16* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row)));
}

__device__ inline void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline unsigned pack(float low, float high) {
    const __nv_bfloat162 both = __floats2bfloat162_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&both);
}

// Takes a tile that is being loaded into registers, which frees it.
template <unsigned D> __device__ Fragments<D> take(const Tile<D>& tile) {
    Fragments<D> fragments;
    const unsigned lane = threadIdx.x % WARP;
    finish_loading();
    UNROLLED for (unsigned k = 0; k < D / 16; k++)
        load_matrices(fragments.values[k], &tile.values[threadIdx.x / WARP * 16 + lane % 16][k * 16 + lane / 16 * 8]);
    __syncthreads();
    return fragments;
}

// left · tileᵀ
template <unsigned D> __device__ Sums<TILE> dot_products(const Fragments<D>& left, const Tile<D>& tile) {
    Sums<TILE> products;
    const unsigned lane = threadIdx.x % WARP;
    UNROLLED for (unsigned k = 0; k < D / 16; k++) {
        UNROLLED for (unsigned n = 0; n < TILE / 16; n++) {
            unsigned right[4];
            load_matrices(right, &tile.values[n * 16 + lane % 8 + lane / 16 * 8][k * 16 + lane / 8 % 2 * 8]);
            multiply_add(products.values[2 * n], left.values[k], right[0], right[1]);
            multiply_add(products.values[2 * n + 1], left.values[k], right[2], right[3]);
        }
    }
    return products;
}

// sums += weights · tile
template <unsigned D> __device__ void add_weighted(Sums<D>& sums, const Sums<TILE>& weights, const Tile<D>& tile) {
    const unsigned lane = threadIdx.x % WARP;
    UNROLLED for (unsigned k = 0; k < TILE / 16; k++) {
        const float (&low)[4] = weights.values[2 * k], (&high)[4] = weights.values[2 * k + 1];
        const unsigned left[4] = {pack(low[0], low[1]), pack(low[2], low[3]), pack(high[0], high[1]), pack(high[2], high[3])};
        UNROLLED for (unsigned n = 0; n < D / 16; n++) {
            unsigned right[4];
            load_matrices_transposed(right, &tile.values[k * 16 + lane % 16][n * 16 + lane / 16 * 8]);
            multiply_add(sums.values[2 * n], left, right[0], right[1]);
            multiply_add(sums.values[2 * n + 1], left, right[2], right[3]);
        }
    }
}

// For each step, uses one tile and then another, loading each while the other is in use.
template <class LoadFirst, class LoadSecond, class UseFirst, class UseSecond>
__device__ void alternate(unsigned start, unsigned end, LoadFirst load_first, LoadSecond load_second,
                          UseFirst use_first, UseSecond use_second) {
    if (start < end) load_first(start);
    for (unsigned step = start; step < end; step++) {
        finish_loading();
        load_second(step);
        use_first(step);
        finish_loading();
        if (step + 1 < end) load_first(step + 1);
        use_second(step);
    }
}

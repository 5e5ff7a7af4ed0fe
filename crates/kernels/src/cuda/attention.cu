// Attention that never stores its scores, in bf16.
//
// The query heads of one key head (blockIdx.y) count as more rows: query `row · group + head`.
// Tiles are then full even when decoding, and a page of keys is read once for the whole group.
#include "tile.cuh"

constexpr float LOG2_E = 1.442695041f;

struct Attention {
    const bf16* queries;   // [rows, keys · group · dim]
    const bf16* cache;     // [slots, 2 · keys · dim]
    const bf16* grad;      // as `queries`; null in a forward pass
    float2* statistics;    // [keys, queries in whole tiles]: log2 of the normaliser, and grad · output
    const uint2* seen_by;  // [slots]: the first query that sees a slot, and the end of their run
    unsigned rows, group, dim;
    float scale;

    __device__ unsigned count() const { return rows * group; }

    __device__ float2& statistic(unsigned query) const {
        return statistics[size_t(blockIdx.y) * ((count() + TILE - 1) / TILE * TILE) + query];
    }

    // Where a query's features start, in a tensor with `heads` heads to a row.
    __device__ size_t offset(unsigned query, unsigned heads) const {
        return (size_t(query / group) * heads + blockIdx.y * group + query % group) * dim;
    }
    __device__ unsigned query_heads() const { return gridDim.y * group; }
    __device__ unsigned all_heads() const { return gridDim.y * (group + 2); }

    template <unsigned D> __device__ void load_by_query(Tile<D>& tile, const bf16* from, unsigned index) const {
        start_loading(tile, dim, from, [&](unsigned row) {
            const unsigned query = index * TILE + row;
            return query < count() ? from + offset(query, query_heads()) : nullptr;
        });
    }

    template <unsigned D> __device__ void load_page(Tile<D>& tile, bool values, unsigned page) const {
        const bf16* first = cache + ((size_t(page) * TILE * 2 + values) * gridDim.y + blockIdx.y) * dim;
        start_loading(tile, dim, cache, [&](unsigned row) { return first + row * 2 * gridDim.y * dim; });
    }
};

__device__ inline bool sees(unsigned query, uint2 seen_by) { return query >= seen_by.x && query < seen_by.y; }

__device__ inline float exp2_fast(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// A block per tile of queries, which sees pages[starts[tile]..starts[tile + 1]]. Writes the output
// or, before a backward pass, the statistics.
template <unsigned D>
__device__ void attend(const Attention& a, bf16* out, const unsigned* starts, const unsigned* pages) {
    __shared__ Tile<D> keys, values;
    a.load_by_query(keys, a.queries, blockIdx.x);
    const Fragments<D> queries = take(keys);
    const unsigned query[2] = {blockIdx.x * TILE + own_row(0), blockIdx.x * TILE + own_row(1)};
    const float scale = a.scale * LOG2_E;

    Sums<D> mixed;
    Sums<TILE> weights;
    // Finite, so that a page on which a query sees nothing gives no inf - inf.
    float top[2] = {-1e30f, -1e30f}, total[2] = {};
    alternate(
        starts[blockIdx.x], starts[blockIdx.x + 1], [&](unsigned i) { a.load_page(keys, false, pages[i]); },
        [&](unsigned i) { a.load_page(values, true, pages[i]); },
        [&](unsigned i) {
            const uint2* seen_by = a.seen_by + size_t(pages[i]) * TILE;
            float new_top[2] = {top[0], top[1]}, shrink[2];
            weights = dot_products(queries, keys);
            weights.for_pairs([&](unsigned half, unsigned slot, float& x, float& y) {
                x = sees(query[half], __ldg(seen_by + slot)) ? x * scale : -INFINITY;
                y = sees(query[half], __ldg(seen_by + slot + 1)) ? y * scale : -INFINITY;
                new_top[half] = fmaxf(new_top[half], fmaxf(x, y));
            });
            UNROLLED for (unsigned half = 0; half < 2; half++) {
                new_top[half] = across_lanes<4>(new_top[half], Max());
                shrink[half] = exp2_fast(top[half] - new_top[half]);
                top[half] = new_top[half];
                total[half] *= shrink[half];
            }
            weights.for_pairs([&](unsigned half, unsigned, float& x, float& y) {
                x = exp2_fast(x - top[half]), y = exp2_fast(y - top[half]);
                total[half] += x + y;
            });
            mixed.for_pairs([&](unsigned half, unsigned, float& x, float& y) { x *= shrink[half], y *= shrink[half]; });
        },
        [&](unsigned) { add_weighted(mixed, weights, values); });

    float along[2] = {};
    UNROLLED for (unsigned half = 0; half < 2; half++) total[half] = across_lanes<4>(total[half], Sum());
    const float inverse[2] = {1.0f / total[0], 1.0f / total[1]};
    mixed.for_pairs([&](unsigned half, unsigned column, float& x, float& y) {
        if (query[half] >= a.count() || column >= a.dim) return;
        const size_t at = a.offset(query[half], a.query_heads()) + column;
        if (a.grad) along[half] += (x * __bfloat162float(a.grad[at]) + y * __bfloat162float(a.grad[at + 1])) * inverse[half];
        else *reinterpret_cast<unsigned*>(out + at) = pack(x * inverse[half], y * inverse[half]);
    });
    if (!a.grad) return;
    UNROLLED for (unsigned half = 0; half < 2; half++) {
        const float2 statistic = {top[half] + log2f(total[half]), across_lanes<4>(along[half], Sum())};
        if (threadIdx.x % 4 == 0) a.statistic(query[half]) = statistic;
    }
}

__device__ inline float probability(const Attention& a, float score, bool is_seen, float2 statistic) {
    return is_seen ? exp2_fast(score * (a.scale * LOG2_E) - statistic.x) : 0.0f;
}

__device__ inline float score_gradient(const Attention& a, float score, bool is_seen, float2 statistic, float pull) {
    return probability(a, score, is_seen, statistic) * (pull - statistic.y) * a.scale;
}

// Blocks as for `attend`. `out` is the gradient of queries, keys and values side by side.
template <unsigned D>
__device__ void query_gradient(const Attention& a, float* out, const unsigned* starts, const unsigned* pages) {
    __shared__ Tile<D> keys, values;
    a.load_by_query(keys, a.queries, blockIdx.x);
    a.load_by_query(values, a.grad, blockIdx.x);
    const Fragments<D> queries = take(keys), grad = take(values);
    const unsigned query[2] = {blockIdx.x * TILE + own_row(0), blockIdx.x * TILE + own_row(1)};
    const float2 statistic[2] = {a.statistic(query[0]), a.statistic(query[1])};

    Sums<D> sums;
    Sums<TILE> pulls;
    alternate(
        starts[blockIdx.x], starts[blockIdx.x + 1], [&](unsigned i) { a.load_page(values, true, pages[i]); },
        [&](unsigned i) { a.load_page(keys, false, pages[i]); }, [&](unsigned) { pulls = dot_products(grad, values); },
        [&](unsigned i) {
            const uint2* seen_by = a.seen_by + size_t(pages[i]) * TILE;
            Sums<TILE> scores = dot_products(queries, keys);
            scores.for_pairs_with(pulls, [&](unsigned half, unsigned slot, float& x, float& y, float pull_x, float pull_y) {
                x = score_gradient(a, x, sees(query[half], __ldg(seen_by + slot)), statistic[half], pull_x);
                y = score_gradient(a, y, sees(query[half], __ldg(seen_by + slot + 1)), statistic[half], pull_y);
            });
            add_weighted(sums, scores, keys);
        });

    sums.for_pairs([&](unsigned half, unsigned column, float& x, float& y) {
        if (query[half] < a.count() && column < a.dim)
            *reinterpret_cast<float2*>(out + a.offset(query[half], a.all_heads()) + column) = {x, y};
    });
}

// A block per job (a page, and a run of tiles that see it) and, along z, for keys and for values:
// one block would not have the registers for both.
template <unsigned D> __device__ void cache_gradient(const Attention& a, float* out, const uint3* jobs) {
    __shared__ Tile<D> queries, grad;
    const uint3 job = jobs[blockIdx.x];
    const bool of_values = blockIdx.z;
    a.load_page(queries, false, job.x);
    a.load_page(grad, true, job.x);
    const Fragments<D> keys = take(queries), values = take(grad);
    const unsigned slot[2] = {job.x * TILE + own_row(0), job.x * TILE + own_row(1)};
    const uint2 seen_by[2] = {a.seen_by[slot[0]], a.seen_by[slot[1]]};
    const auto load_queries = [&](unsigned tile) { a.load_by_query(queries, a.queries, tile); };
    const auto load_grad = [&](unsigned tile) { a.load_by_query(grad, a.grad, tile); };

    Sums<D> sums;
    Sums<TILE> held;
    if (of_values) {
        alternate(
            job.y, job.z, load_queries, load_grad,
            [&](unsigned tile) {
                held = dot_products(keys, queries);
                held.for_pairs([&](unsigned half, unsigned column, float& x, float& y) {
                    const unsigned query = tile * TILE + column;
                    x = probability(a, x, sees(query, seen_by[half]), __ldg(&a.statistic(query)));
                    y = probability(a, y, sees(query + 1, seen_by[half]), __ldg(&a.statistic(query + 1)));
                });
            },
            [&](unsigned) { add_weighted(sums, held, grad); });
    } else {
        alternate(
            job.y, job.z, load_grad, load_queries, [&](unsigned) { held = dot_products(values, grad); },
            [&](unsigned tile) {
                Sums<TILE> scores = dot_products(keys, queries);
                scores.for_pairs_with(held, [&](unsigned half, unsigned column, float& x, float& y, float pull_x, float pull_y) {
                    const unsigned query = tile * TILE + column;
                    x = score_gradient(a, x, sees(query, seen_by[half]), __ldg(&a.statistic(query)), pull_x);
                    y = score_gradient(a, y, sees(query + 1, seen_by[half]), __ldg(&a.statistic(query + 1)), pull_y);
                });
                add_weighted(sums, scores, queries);
            });
    }

    const unsigned head = a.query_heads() + of_values * gridDim.y + blockIdx.y;
    sums.for_pairs([&](unsigned half, unsigned column, float& x, float& y) {
        if (slot[half] >= a.rows || column >= a.dim) return;
        float* at = out + (size_t(slot[half]) * a.all_heads() + head) * a.dim + column;
        atomicAdd(at, x), atomicAdd(at + 1, y);
    });
}

// Rounds a row's queries, and puts its keys and values in its slot: without `slots`, its own number.
KERNEL split_heads(Array queries, Array all, unsigned width, unsigned query_width, Array cache, const unsigned* slots) {
    const Array qkv = all.row(blockIdx.x, width);
    fill(queries.row(blockIdx.x, query_width), query_width, [&](unsigned i) { return qkv[i]; });
    fill(cache.row(slots ? slots[blockIdx.x] : blockIdx.x, width - query_width), width - query_width,
         [&](unsigned i) { return qkv[query_width + i]; });
}

#define SHARED_PARAMETERS                                                                                   \
    Array queries, Array cache, Array grad, float2 *statistics, const uint2 *seen_by, unsigned rows,        \
        unsigned group, unsigned dim, float scale
#define SHARED_ARGUMENTS {queries.as<bf16>(), cache.as<bf16>(), grad.as<bf16>(), statistics, seen_by, rows, group, dim, scale}
#define FOR_FEATURES(D)                                                                                     \
    KERNEL __launch_bounds__(THREADS) attend_##D(SHARED_PARAMETERS, Array out, const unsigned* starts,      \
                                                 const unsigned* pages) {                                   \
        attend<D>(SHARED_ARGUMENTS, out.as<bf16>(), starts, pages);                                         \
    }                                                                                                       \
    KERNEL __launch_bounds__(THREADS) query_gradient_##D(SHARED_PARAMETERS, float* out,                     \
                                                         const unsigned* starts, const unsigned* pages) {   \
        query_gradient<D>(SHARED_ARGUMENTS, out, starts, pages);                                            \
    }                                                                                                       \
    KERNEL __launch_bounds__(THREADS) cache_gradient_##D(SHARED_PARAMETERS, float* out, const uint3* jobs) { \
        cache_gradient<D>(SHARED_ARGUMENTS, out, jobs);                                                     \
    }

FOR_FEATURES(64)
FOR_FEATURES(80)
FOR_FEATURES(128)

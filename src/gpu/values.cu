/* The operations of core/values.h on the GPU. They wait for memory, so one kernel serves all types.
 */
#include "core/block.h"
#include "core/values.h"
#include "gpu/entries.cuh"

namespace rg::entries {
namespace {

/* ---- Merging ----
 * An entry finds where its column is, or would be, in the other block's row. Marks on b's entries
 * then give its place in the result: those that a lacks for a union, and the others otherwise. */

struct Found {
    int64_t at;
    bool present;
};

__device__ Found find(const rg_merge_side &side, int row, int32_t column) {
    int64_t low = side.block.offsets[row];
    const int64_t end = side.block.offsets[row + 1];
    for (int64_t high = end; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (rg_merge_column(&side, middle) < column)
            low = middle + 1;
        else
            high = middle;
    }
    return {low, low < end && rg_merge_column(&side, low) == column};
}

struct Merging {
    rg_merge merge;
    rg_operator multiply, combine;
    Marks marks;
    rg_csr c;

    __device__ rg_scalar value(const rg_merge_side &side, int64_t at) const {
        return rg_merge_value(merge.type, multiply, &side, at);
    }
    __device__ rg_scalar combined(int64_t in_a, int64_t in_b) const {
        return rg_apply(merge.type, combine, value(merge.a, in_a), value(merge.b, in_b));
    }
    /* Of an entry that comes after those before in_a and in_b. */
    __device__ int64_t place(int64_t in_a, int64_t in_b) const {
        return (merge.intersects ? 0 : in_a - merge.a.block.offsets[0]) +
               marks.before(in_b - merge.b.block.offsets[0]);
    }
    __device__ void put(int64_t to, int32_t column, rg_scalar x) const {
        c.columns[to] = column;
        rg_store(merge.type, c.values, to, x);
    }
};

struct MarkOfB : Merging {
    __device__ bool operator()(Entry entry) const {
        return find(merge.a, entry.row, rg_merge_column(&merge.b, entry.at)).present ==
               merge.intersects;
    }
};

struct MergedOffset : Merging {
    __device__ void operator()(int64_t row) const {
        c.offsets[row] = place(merge.a.block.offsets[row], merge.b.block.offsets[row]);
    }
};

struct PutOfA : Merging {
    __device__ void operator()(Entry entry) const {
        const int32_t column = rg_merge_column(&merge.a, entry.at);
        const Found in_b = find(merge.b, entry.row, column);
        put(place(entry.at, in_b.at), column,
            in_b.present ? combined(entry.at, in_b.at) : value(merge.a, entry.at));
    }
};

struct PutOfB : Merging {
    __device__ void operator()(Entry entry) const {
        if (!marks.has(entry.index))
            return;
        const int32_t column = rg_merge_column(&merge.b, entry.at);
        const Found in_a = find(merge.a, entry.row, column);
        put(place(in_a.at, entry.at), column,
            in_a.present ? combined(in_a.at, entry.at) : value(merge.b, entry.at));
    }
};

rg_status merge_blocks(rg_backend *backend, const rg_merge *merge, rg_csr *c) {
    const rg_csr &a = merge->a.block, &b = merge->b.block;
    Merging merging{*merge,
                    rg_operator_of(merge->semiring, true),
                    rg_operator_of(merge->semiring, merge->intersects),
                    {},
                    {}};
    Marking marked(backend);
    *c = {a.rows, merge->cols, 0, nullptr, nullptr, nullptr};
    RG_TRY(marked.mark(b, true, MarkOfB{merging}));
    c->nnz = marked.total + (merge->intersects ? 0 : a.nnz);
    RG_TRY(rg_csr_alloc(backend, merge->type, c, "the result"));
    merging.marks = marked.marks;
    merging.c = *c;
    RG_TRY(for_each_index(backend, a.rows + 1, MergedOffset{merging}));
    if (!merge->intersects)
        RG_TRY(for_each(backend, a, true, PutOfA{merging}));
    return marked.total > 0 ? for_each(backend, b, true, PutOfB{merging}) : RG_OK;
}

/* ---- Reducing ----
 * A few lanes take a short row. A warp takes each piece of a longer one, and then their partial
 * results. So a row's length alone decides the order of its terms. */

constexpr int SHORT_LANES = 8, LONGEST_SHORT = 256, PIECE = 2048;

struct Reducing {
    rg_type type, result_type;
    rg_reduction reduction;
    Pieces pieces;
    rg_scalar *partials; /* one for each piece */
    void *results;

    __device__ rg_scalar term(int64_t at) const {
        return rg_partial_of(type, reduction, rg_load(type, pieces.block.values, at));
    }
    __device__ void put(int64_t row, rg_scalar partial, bool empty) const {
        rg_store(result_type, results, row, rg_reduced(reduction, partial, empty));
    }

    /* The whole warp calls this. The group's first lane gets the result. */
    template <int LANES, class Term>
    __device__ rg_scalar join(int64_t begin, int64_t end, Term term_at) const {
        rg_scalar x = rg_partial_of_nothing(type, reduction);
#pragma unroll 4
        for (int64_t at = begin + Group<LANES>::lane(); at < end; at += LANES)
            x = rg_join_partials(type, reduction, x, term_at(at));
        for (int distance = 1; distance < LANES; distance *= 2) {
            const rg_scalar other{__shfl_xor_sync(ALL_LANES, x.real, distance),
                                  __shfl_xor_sync(ALL_LANES, x.imaginary, distance),
                                  __shfl_xor_sync(ALL_LANES, x.integer, distance)};
            x = rg_join_partials(type, reduction, x, other);
        }
        return x;
    }
};

__global__ void __launch_bounds__(BLOCK) reduce_short_rows(Reducing work) {
    const rg_csr &block = work.pieces.block;
    const int64_t row = thread_index() / SHORT_LANES;
    const int64_t begin = block.offsets[min(row, block.rows)],
                  end = block.offsets[min(row + 1, block.rows)];
    const bool taken = row < block.rows && end - begin <= LONGEST_SHORT;
    const rg_scalar x = work.join<SHORT_LANES>(begin, taken ? end : begin,
                                               [&](int64_t at) { return work.term(at); });
    if (taken && Group<SHORT_LANES>::lane() == 0)
        work.put(row, x, begin == end);
}

__global__ void __launch_bounds__(BLOCK) reduce_pieces(Reducing work) {
    const int64_t piece = thread_index() / WARP;
    if (piece >= work.pieces.count)
        return;
    const int row = work.pieces.row(piece);
    const int64_t begin = work.pieces.begin(row, piece);
    const int64_t end = min(begin + PIECE, work.pieces.block.offsets[row + 1]);
    const rg_scalar x = work.join<WARP>(begin, end, [&](int64_t at) { return work.term(at); });
    if (Warp::lane() == 0)
        work.partials[piece] = x;
}

__global__ void __launch_bounds__(BLOCK) reduce_partials(Reducing work) {
    const int64_t piece = thread_index() / WARP;
    if (piece >= work.pieces.count)
        return;
    const int row = work.pieces.row(piece);
    if (piece != work.pieces.firsts[row])
        return;
    const rg_scalar x = work.join<WARP>(piece, work.pieces.firsts[row + 1],
                                        [&](int64_t at) { return work.partials[at]; });
    if (Warp::lane() == 0)
        work.put(row, x, false);
}

rg_status reduce(rg_backend *backend, rg_type type, rg_reduction reduction, const rg_csr *block,
                 rg_type result_type, void *results) {
    Reducing work{type,    result_type, reduction, {*block, LONGEST_SHORT, PIECE, 0, nullptr, 0},
                  nullptr, results};
    RG_TRY(rows::spawn(backend, block->rows * SHORT_LANES, reduce_short_rows, work));
    Scratch<int64_t> firsts(backend);
    Scratch<rg_scalar> partials(backend);
    RG_TRY(cut_rows(backend, work.pieces, firsts));
    if (work.pieces.count == 0)
        return RG_OK;
    RG_TRY(partials.allocate(work.pieces.count, "the pieces of long rows"));
    work.partials = partials.data;
    RG_TRY(rows::spawn(backend, work.pieces.count * WARP, reduce_pieces, work));
    return rows::spawn(backend, work.pieces.count * WARP, reduce_partials, work);
}

/* ---- In place ---- */

struct Scale {
    rg_type type;
    rg_scaling scaling;
    rg_csr block;
    __device__ void operator()(Entry entry) const {
        rg_scale_entry(type, &scaling, &block, entry.row, entry.at);
    }
};

rg_status scale(rg_backend *backend, rg_type type, const rg_scaling *scaling, const rg_csr *block) {
    return for_each(backend, *block, scaling->rows, Scale{type, *scaling, *block});
}

struct Raise {
    rg_type type;
    double exponent;
    void *values;
    __device__ void operator()(Entry entry) const {
        rg_store(type, values, entry.at, rg_raise(type, rg_load(type, values, entry.at), exponent));
    }
};

rg_status raise_values(rg_backend *backend, rg_type type, double exponent, const rg_csr *block) {
    return for_each(backend, *block, false, Raise{type, exponent, block->values});
}

struct CountUp {
    int64_t *numbers;
    __device__ void operator()(int64_t i) const { numbers[i] = i; }
};

rg_status count_up(rg_backend *backend, int64_t *numbers, int64_t count) {
    return for_each_index(backend, count, CountUp{numbers});
}

} // namespace
} // namespace rg::entries

const rg_value_ops rg_gpu_value_ops = {rg::entries::merge_blocks, rg::entries::reduce,
                                       rg::entries::scale, rg::entries::raise_values,
                                       rg::entries::count_up};

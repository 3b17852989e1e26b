/* The arguments that every kernel of one multiply is given. */
#ifndef RG_GPU_SPGEMM_ARGS_CUH
#define RG_GPU_SPGEMM_ARGS_CUH

#include "core/pruning.h"
#include "gpu/spgemm/choice.cuh"

namespace rg {

/* Columns [low, high). */
struct alignas(8) Span {
    int32_t low, high;
};

constexpr uint32_t NOT_SAVED = UINT32_MAX;
constexpr int MOST_SELECTED = 64;
constexpr int MOST_SHARES = 1024;

/* Part of a split row: a range of its columns, or of its entries in A. A row's pieces are
 * consecutive. */
struct Piece {
    int32_t row;
    int32_t first_piece, pieces; /* of the row */
    Span span;
    int32_t first_entry, entries;
    uint32_t products; /* an even share of the row's, or exact if the terms are to be ordered */
    uint32_t length;
    uint32_t saved_at;
    bool ranked; /* rank.cuh takes it, and spares it the tree */
};

/* Totals that kernels gather and the host reads. */
struct Tally {
    uint32_t rows[BINS];
    unsigned long long products;
    unsigned long long least_entries; /* an unmasked C has at least this many */
    unsigned long long bitmap_words;
    unsigned long long saved_words;
    unsigned long long united_words, global_words, global_words_asked;
    unsigned long long tree_work; /* of the rows whose span is too wide for a bitmap */
    unsigned long long entries, entries_left_out;
    unsigned long long group_products, placed_products; /* places.cuh */
    unsigned long long ordered_products;                /* ordered.cuh */
    unsigned long long entries_ahead, work_spared;      /* one_pass.cuh */
    uint32_t pieces[SPLIT_KINDS];
    uint32_t most_entries; /* in a row of A */
    uint32_t rows_deferred;
    uint32_t rows_repeat, b_is_uneven; /* flags */
    uint32_t stencil_words, longest_stencil;
    uint32_t rows_selected, lists_saved, bitmaps_saved, rows_counted_in_windows,
        rows_filled_in_windows;
    uint32_t listed[BINS]; /* last, since the host is not sent it */
};

/* Which entries of a row the kernels keep: the best k of those that pass (best.cuh). */
struct Selection {
    int k; /* 0 keeps all */
    rg_keep keep;
    bool is_signed;                        /* for integers, which share their kernels */
    uint64_t least_magnitude, least_value; /* as keys */
};

/* What rows that are shifted copies of each other share (stencil.cuh). */
struct alignas(16) Stencil {
    uint32_t at; /* in Stencils::words */
    int32_t steps;
    int32_t length; /* negative if the rows are left to the other kernels */
    uint32_t products;
};

struct Stencils {
    Stencil *table; /* NULL if there are none */
    uint32_t *words;
    int lanes; /* that own a row */
    int longest;
};

/* B as a matrix of bits (dense.cuh). */
struct BitMatrix {
    uint2 *cells;
    int32_t *tile_starts; /* in each row of C */
    int32_t rows;
    int tiles;
};

/* All the sums of a product, from the tensor cores (tensor.cu). Each is in several parts. */
struct DenseSums {
    const double *values; /* NULL if there are none */
    const int *spoilt;    /* by an operand's Inf or NaN */
    int64_t part_stride;
    int row_stride, parts;
};

/* Each term's place in its row of C, for the refills of a plan (places.cuh). */
struct Places {
    uint32_t *starts; /* by row; NULL if there are none */
    uint16_t *of_terms;
};

struct Ordering;

struct Args {
    const int64_t *a_offsets;
    const int32_t *a_columns;
    const void *a_values;
    const int64_t *b_offsets; /* indexed by A's columns */
    const int32_t *b_columns;
    const void *b_values;
    int32_t b_first_row;
    int b_length;                /* if not 0, row k of B starts at k times this, and is as long */
    const int64_t *mask_offsets; /* NULL without a mask */
    const int32_t *mask_columns;
    const uint8_t *row_class;
    int32_t rows;
    uint8_t wanted_class;
    bool complement, columns_known;
    bool keeps_bins;    /* measuring leaves alone the rows that a stencil or one pass has taken */
    int32_t room_ahead; /* entries, if the count fills some rows ahead (ahead.cu) */
    Geometry geometry;

    Selection selection;
    int32_t *whole_lengths; /* under top-k, before the selection */

    int64_t *lengths; /* NULL when c_offsets are known already */
    const int64_t *c_offsets;
    int32_t *c_columns;
    void *c_values;

    /* By row. Spans are set from family HASH up, saved_at if `saved` is. The span of a row
     * with a stencil holds its origin and the stencil's number, and after one pass `low` is where
     * it was filled ahead. */
    uint8_t *bins;
    uint32_t *products;
    Span *spans;
    uint32_t *saved_at;

    int64_t *share_entries; /* shares.cuh */
    int32_t *order;         /* the order in which to take the rows; NULL for ascending */

    uint32_t *saved; /* saved.cuh */
    uint32_t saved_capacity;

    Piece *pieces[SPLIT_KINDS];
    uint32_t *united;    /* a bitmap for each row that is split by its entries */
    uint2 *global_words; /* global_map.cuh */
    Stencils stencils;
    BitMatrix bits;
    DenseSums dense_sums;
    Places places;
    bool adds_narrow;         /* narrow.cuh */
    const Ordering *ordering; /* on the host (ordered.cuh) */
    Tally *tally;
};

struct RowOfB {
    int64_t start;
    int length;
};

/* Where all rows are equally long, as in a one-hot map, this spares a scattered load. */
__device__ inline RowOfB row_of_b(const Args &args, int32_t row) {
    if (args.b_length > 0)
        return {int64_t(row - args.b_first_row) * args.b_length, args.b_length};
    int64_t start = args.b_offsets[row];
    return {start, int(args.b_offsets[row + 1] - start)};
}

__device__ inline int kept_of(const Args &args, int length) {
    return args.selection.k > 0 ? min(length, args.selection.k) : length;
}

/* For a row that is counted whole. */
__device__ inline void record_length(const Args &args, int32_t row, int length) {
    if (args.lengths)
        args.lengths[row] = kept_of(args, length);
    if (args.whole_lengths)
        args.whole_lengths[row] = length;
}

__device__ inline bool is_wanted(const Args &args, int64_t row) {
    return row < args.rows && (!args.row_class || args.row_class[row] == args.wanted_class);
}

/* The rows of one bin. A bin that has every row needs no list. */
struct RowList {
    const int32_t *rows;
    int32_t count;

    __device__ int32_t operator[](int64_t position) const {
        return rows ? rows[position] : int32_t(position);
    }
};

/* How many of the ascending `columns` are less than `column`. */
__device__ inline int count_below(const int32_t *columns, int length, int32_t column) {
    int below = 0;
    while (length > 0) {
        int half = length / 2;
        bool less = columns[below + half] < column;
        below += less ? half + 1 : 0;
        length = less ? length - half - 1 : half;
    }
    return below;
}

/* The row that holds an entry. */
__device__ inline int32_t row_of_entry(const int64_t *offsets, int32_t rows, int64_t entry) {
    int32_t row = 0;
    for (int32_t left = rows; left > 1; left -= left / 2)
        row += offsets[row + left / 2] <= entry ? left / 2 : 0;
    return row;
}

/* One row of the mask. */
struct MaskRow {
    const int32_t *columns = nullptr;
    int length = 0;

    __device__ MaskRow(const Args &args, int32_t row, bool exists = true) {
        if (args.mask_offsets && exists) {
            columns = args.mask_columns + args.mask_offsets[row];
            length = int(args.mask_offsets[row + 1] - args.mask_offsets[row]);
        }
    }

    /* Leaves out the columns beyond a span, which is often all `cols`. */
    __device__ void clip(Span span, int32_t cols) {
        if (span.high < cols && columns[length - 1] >= span.high)
            length = count_below(columns, length, span.high);
        if (span.low > 0 && length > 0 && columns[0] < span.low) {
            int before = count_below(columns, length, span.low);
            columns += before;
            length -= before;
        }
    }

    __device__ bool rejects(const Args &args, int32_t column) const {
        if (!args.mask_offsets)
            return false;
        int at = count_below(columns, length, column);
        return (at < length && columns[at] == column) == args.complement;
    }
};

__device__ inline RowShape shape_of(const Args &args, int32_t row, uint32_t products, Span span) {
    int32_t width = span.high - span.low;
    int mask_length = args.geometry.within_mask ? MaskRow(args, row).length : INT32_MAX;
    bool was_maybe_cut = args.selection.k > 0 && !args.lengths &&
                         args.c_offsets[row + 1] - args.c_offsets[row] == args.selection.k;
    return {int(args.a_offsets[row + 1] - args.a_offsets[row]),
            products,
            width,
            min(int(min(products, uint32_t(width))), mask_length),
            mask_length,
            args.mask_offsets != nullptr,
            args.lengths || was_maybe_cut ? args.selection.k : 0,
            was_maybe_cut};
}

/* The row of A that a thread or a group owns. Those past the end of the list get no entries, and
 * keep taking part in the warp's collectives. */
struct OwnedRow {
    int32_t row = 0;
    int entries = 0;
    int64_t a_begin = 0;
    bool exists;

    /* With a stride, the groups take a sample of the list. */
    __device__ OwnedRow(const Args &args, RowList list, int lanes, int stride = 1) {
        int64_t position =
            (int64_t(blockIdx.x) * (blockDim.x / lanes) + threadIdx.x / lanes) * stride;
        exists = position < list.count;
        if (exists) {
            row = list[position];
            a_begin = args.a_offsets[row];
            entries = int(args.a_offsets[row + 1] - a_begin);
        }
    }
};

} // namespace rg

#endif

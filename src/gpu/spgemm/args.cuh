/* The arguments that every kernel of one multiply is given. */
#ifndef RG_GPU_SPGEMM_ARGS_CUH
#define RG_GPU_SPGEMM_ARGS_CUH

#include "gpu/spgemm/choice.cuh"

namespace rg {

/* Columns [low, high). */
struct alignas(8) Span {
    int32_t low, high;
};

constexpr uint32_t NOT_SAVED = UINT32_MAX;
constexpr int MOST_SELECTED = 64;

/* Part of a split row: a range of its columns, or of its entries in A. A row's pieces are
 * consecutive. */
struct Piece {
    int32_t row;
    int32_t first_piece;
    Span span;
    int32_t first_entry, entries;
    uint32_t products; /* an even share of the row's */
    uint32_t length;
    uint32_t saved_at;
};

/* Totals that kernels gather and the host reads. */
struct Tally {
    uint32_t rows[BINS];
    uint32_t listed[BINS];
    unsigned long long products;
    unsigned long long least_entries; /* an unmasked C has at least this many */
    unsigned long long bitmap_words;
    unsigned long long saved_words;
    unsigned long long united_words;
    unsigned long long entries_left_out;
    uint32_t pieces[SPLIT_KINDS];
    uint32_t rows_selected, lists_saved, bitmaps_saved, rows_counted_in_windows,
        rows_filled_in_windows;
};

struct Args {
    const int64_t *a_offsets;
    const int32_t *a_columns;
    const void *a_values;
    const int64_t *b_offsets; /* indexed by A's columns */
    const int32_t *b_columns;
    const void *b_values;
    const int64_t *mask_offsets; /* NULL without a mask */
    const int32_t *mask_columns;
    const uint8_t *row_class;
    int32_t rows;
    uint8_t wanted_class;
    bool complement, columns_known;
    Geometry geometry;

    /* If top_k > 0, blocks keep only a row's largest entries (largest.cuh), and whole_lengths has
     * its length before that. */
    int top_k;
    int32_t *whole_lengths;

    int64_t *lengths; /* NULL when c_offsets are known already */
    const int64_t *c_offsets;
    int32_t *c_columns;
    void *c_values;

    /* By row. Spans are set for rows counted by a block, saved_at if `saved` is. */
    uint8_t *bins;
    uint32_t *products;
    Span *spans;
    uint32_t *saved_at;

    int32_t *order; /* the order in which to take the rows; NULL for ascending */

    uint32_t *saved; /* saved.cuh */
    uint32_t saved_capacity;

    Piece *pieces[SPLIT_KINDS];
    uint32_t *united; /* a bitmap for each row that is split by its entries */
    Tally *tally;
};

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

/* One row of the mask. */
struct MaskRow {
    const int32_t *columns = nullptr;
    int length = 0;

    __device__ MaskRow(const Args &args, int32_t row) {
        if (args.mask_offsets) {
            columns = args.mask_columns + args.mask_offsets[row];
            length = int(args.mask_offsets[row + 1] - args.mask_offsets[row]);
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
    bool masked = args.mask_offsets != nullptr;
    int32_t width = span.high - span.low;
    int most_length = int(min(products, uint32_t(width)));
    if (args.geometry.within_mask)
        most_length = min(most_length, MaskRow(args, row).length);
    return {int(args.a_offsets[row + 1] - args.a_offsets[row]), products, width, most_length,
            masked};
}

/* The row of A that a thread or a group owns. Those past the end of the list get no entries, and
 * keep taking part in the warp's collectives. */
struct OwnedRow {
    int32_t row = 0;
    int entries = 0;
    int64_t a_begin = 0;
    bool exists;

    __device__ OwnedRow(const Args &args, RowList list, int lanes) {
        int64_t position = int64_t(blockIdx.x) * (blockDim.x / lanes) + threadIdx.x / lanes;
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

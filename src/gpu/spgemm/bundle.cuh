/* How a lane holds scalar products. It loads a bundle of them before it uses any, and then works on
 * them side by side, which hides the latency of both global and shared memory. */
#ifndef RG_GPU_SPGEMM_BUNDLE_CUH
#define RG_GPU_SPGEMM_BUNDLE_CUH

#include "gpu/spgemm/args.cuh"

namespace rg {

constexpr int BUNDLE = 4;
constexpr int32_t NO_COLUMN = -1;

/* A row of B, with the entry of A that scales it. `columns` is offset so that the number which a
 * walk gives a scalar product indexes it. */
template <class S, bool = S::has_values>
struct alignas(16) Segment {
    const int32_t *columns;
    typename S::Value value;

    __device__ typename S::Value scale() const { return value; }
    __device__ static Segment of(const int32_t *columns, typename S::Value scale) {
        return {columns, scale};
    }
};

template <class S>
struct Segment<S, false> {
    const int32_t *columns;

    __device__ typename S::Value scale() const { return {}; }
    __device__ static Segment of(const int32_t *columns, typename S::Value) { return {columns}; }
};

/* One entry of A and the row of B that it names; empty if the entry does not exist. */
template <class S>
struct Entry {
    const int32_t *columns;
    int length = 0;
    typename S::Value scale{};

    __device__ Entry(const Args &args, int64_t at, bool exists) : columns(args.b_columns) {
        if (exists) {
            int32_t b_row = args.a_columns[at];
            scale = S::load(args.a_values, at);
            RowOfB row = row_of_b(args, b_row);
            columns += row.start;
            length = row.length;
        }
    }

    /* With the row's first term numbered `first`. */
    __device__ Segment<S> segment(int64_t first) const {
        return Segment<S>::of(columns - first, scale);
    }
};

template <class S>
struct Bundle {
    using Value = typename S::Value;
    int32_t columns[BUNDLE]; /* NO_COLUMN where there is no term */
    Value scales[BUNDLE], values[BUNDLE];

    __device__ bool has(int i) const { return columns[i] != NO_COLUMN; }
    __device__ Value term(int i) const { return S::multiply(scales[i], values[i]); }

    /* Scaling the column's address gives the value's in a third of the instructions that an index
     * would take. Unsigned wrap-around cancels. */
    static __device__ Value value_of(const Args &args, const int32_t *column) {
        constexpr uintptr_t ratio = sizeof(Value) / sizeof(int32_t);
        uintptr_t origin = uintptr_t(args.b_values) - ratio * uintptr_t(args.b_columns);
        const void *value = reinterpret_cast<const void *>(origin + ratio * uintptr_t(column));
        __builtin_assume(__isGlobal(value));
        return S::load(value, 0);
    }

    template <bool WITH_VALUE = S::has_values>
    __device__ void load(const Args &args, int i, const int32_t *column, Value scale, bool exists) {
        __builtin_assume(__isGlobal(column));
        columns[i] = exists ? *column : NO_COLUMN;
        if constexpr (WITH_VALUE) {
            values[i] = exists ? value_of(args, column) : Value{};
            scales[i] = scale;
        }
    }

    __device__ void apply_mask(const Args &args, int32_t row) {
        if (!args.mask_offsets)
            return;
        MaskRow mask(args, row);
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            columns[i] = mask.rejects(args, columns[i]) ? NO_COLUMN : columns[i];
    }
};

} // namespace rg

#endif

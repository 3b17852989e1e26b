#include "io/arrays/stored.h"

#include "core/arrays.h"

#include <inttypes.h>
#include <stdio.h>

static rg_status check_length(const rg_array *array, int64_t needed, bool padded,
                              const char *reason) {
    if (array->length == needed || (padded && array->length > needed))
        return RG_OK;
    if (!array->read)
        return rg_fail(RG_BAD_INPUT, "the dataset %s is missing", array->name);
    return rg_fail(RG_BAD_INPUT, "%s has length %" PRId64 ", but %s it needs %" PRId64, array->name,
                   array->length, reason, needed);
}

static rg_status count_compressed(const rg_stored_matrix *layout, int64_t *count) {
    const rg_array *pointers = &layout->pointers;
    int64_t ranges = layout->listed      ? layout->majors.length
                     : layout->by_column ? layout->shape.cols
                                         : layout->shape.rows;
    int64_t first = *count = 0;
    if (pointers->length == 0 && (ranges == 0 || layout->stored == 0))
        return RG_OK;
    RG_TRY(check_length(pointers, rg_least(ranges, INT64_MAX - 1) + 1, false,
                        layout->listed ? "for the length of indices_0" : "for the shape"));
    RG_TRY(rg_array_indices(pointers, 0, 1, sizeof first, &first));
    RG_TRY(rg_array_indices(pointers, ranges, 1, sizeof *count, count));
    if (first != 0)
        return rg_fail(RG_BAD_INPUT, "%s[0] is %" PRId64 ", but offsets must start at 0",
                       pointers->name, first);
    if (*count < 0)
        return rg_fail(RG_BAD_INPUT, "%s ends with the negative offset %" PRId64, pointers->name,
                       *count);
    return RG_OK;
}

static rg_status check_lengths(rg_stored_matrix *layout) {
    int64_t count = layout->majors.length;
    char reason[64] = "";
    if (layout->storage == RG_PLACED) {
        layout->stored = layout->values.length;
        return RG_OK;
    }
    if (layout->storage == RG_COORDINATES)
        (void)snprintf(reason, sizeof reason, "for the length of %s", layout->majors.name);
    if (layout->storage == RG_COMPRESSED) {
        RG_TRY(count_compressed(layout, &count));
        (void)snprintf(reason, sizeof reason, "for the last offset in %s", layout->pointers.name);
    } else if (layout->storage == RG_DENSE) {
        if (__builtin_mul_overflow(layout->shape.rows, layout->shape.cols, &count))
            count = INT64_MAX;
        (void)snprintf(reason, sizeof reason, "for the shape");
    }
    if (count > INT64_MAX / 2)
        return rg_fail(RG_BAD_INPUT, "the matrix claims over 2^62 entries");
    if (layout->storage != RG_DENSE && !layout->vector)
        RG_TRY(check_length(&layout->minors, count, layout->padded, reason));
    int parts = layout->interleaved ? 2 : 1;
    if (layout->iso && count > 0)
        RG_TRY(check_length(&layout->values, parts, false, "as an iso value"));
    else if (!layout->iso && !layout->pattern)
        RG_TRY(check_length(&layout->values, count * parts, layout->padded, reason));
    if (layout->stored >= 0 && layout->stored != count && layout->storage != RG_DENSE)
        return rg_fail(RG_BAD_INPUT,
                       "\"number_of_stored_values\" is %" PRId64 ", but the arrays hold %" PRId64,
                       layout->stored, count);
    layout->stored = count;
    return RG_OK;
}

static rg_status choose_type(rg_stored_matrix *layout) {
    const rg_array *values = &layout->values;
    rg_type type = values->type;
    if (type == RG_TYPE_COUNT && values->length > 0)
        return rg_fail(RG_BAD_INPUT,
                       "%s must hold integers, booleans, or real or complex numbers of at most "
                       "64 bits a part",
                       values->name);
    if (values->rows > 1 && values->row_length > 1 && layout->storage < RG_DENSE &&
        !(layout->interleaved && values->row_length == 2))
        return rg_fail(RG_BAD_INPUT, "%s must be a list, and it has two dimensions", values->name);
    if (type == RG_TYPE_COUNT)
        type = layout->boolean ? RG_I64 : RG_F64;
    layout->interleaved &= !rg_type_is_complex(type);
    if (layout->interleaved && rg_type_is_integer(type))
        return rg_fail(RG_BAD_INPUT, "values is declared complex, but holds integers");
    if (layout->interleaved)
        type = type == RG_F32 ? RG_C64 : RG_C128;
    layout->boolean = (layout->boolean || values->boolean) && type == RG_I64;
    layout->shape.type = layout->pattern ? RG_BOOL : type;
    return RG_OK;
}

rg_status rg_stored_check(rg_stored_matrix *layout) {
    RG_TRY(choose_type(layout));
    RG_TRY(check_lengths(layout));
    return rg_shape_check_symmetry(&layout->shape);
}

rg_status rg_stored_values(const rg_stored_matrix *layout, int64_t first, int64_t count,
                           char *values) {
    int parts = layout->interleaved ? 2 : 1;
    if (layout->pattern || count == 0)
        return RG_OK;
    if (!layout->iso)
        return rg_array_items(&layout->values, first * parts, count * parts, values);
    RG_TRY(rg_array_items(&layout->values, 0, parts, values));
    size_t bytes = rg_type_bytes(layout->shape.type);
    for (int64_t e = 1; e < count; e++)
        rg_copy_item(values, e, values, 0, bytes);
    return RG_OK;
}

rg_status rg_stored_offsets(const rg_stored_matrix *layout, int64_t first, int64_t count,
                            bool continued, int64_t *offsets) {
    const char *name = layout->pointers.name;
    RG_TRY(rg_array_indices(&layout->pointers, first + continued, count + !continued,
                            sizeof *offsets, offsets + continued));
    int64_t bad = INT64_MAX;
#pragma omp parallel for num_threads(rg_most(layout->pointers.threads, 1))                         \
    reduction(min                                                                                  \
              : bad) if (count > RG_THREADED_ENTRIES)
    for (int64_t i = 0; i <= count; i++)
        if (offsets[i] < (i > 0 ? offsets[i - 1] : 0) || offsets[i] > layout->stored)
            bad = rg_least(bad, i);
    if (bad > count)
        return RG_OK;
    if (offsets[bad] < 0 || offsets[bad] > layout->stored)
        return rg_fail(RG_BAD_INPUT,
                       "%s[%" PRId64 "] is %" PRId64 ", out of range for %" PRId64
                       " entries; offsets must not decrease",
                       name, first + bad, offsets[bad], layout->stored);
    return rg_fail(RG_BAD_INPUT,
                   "%s[%" PRId64 "] is %" PRId64 " after %" PRId64 "; offsets must not decrease",
                   name, first + bad, offsets[bad], offsets[bad - 1]);
}

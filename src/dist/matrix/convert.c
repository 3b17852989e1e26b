#include "dist/matrix/convert.h"

#include "core/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static rg_type choose_type(const rg_matrix *const *operands, int count, rg_semiring semiring) {
    if (rg_semiring_takes(semiring, RG_BOOL))
        return RG_BOOL;
    int complexes = 0;
    int singles = 0;
    int integers = 0;
    int patterns = 0;
    for (int i = 0; i < count; i++) {
        rg_type type = operands[i]->type;
        complexes += rg_type_is_complex(type);
        singles += type == RG_F32 || type == RG_C64;
        integers += rg_type_is_integer(type);
        patterns += type == RG_BOOL;
    }
    if (singles == count)
        return complexes > 0 ? RG_C64 : RG_F32;
    if (integers > 0 && integers + patterns == count)
        return RG_I64;
    return complexes > 0 ? RG_C128 : RG_F64;
}

static bool exceeds_i64(const uint64_t *values, int64_t count) {
    uint64_t bits = 0;
    for (int64_t e = 0; e < count; e++)
        bits |= values[e];
    return bits > INT64_MAX;
}

/* Sets `found` if this rank's block has a u64 value that i64 cannot hold. */
static rg_status look_for_large(const rg_matrix *matrix, int64_t *found) {
    const rg_csr *block = &matrix->block;
    if (matrix->type != RG_U64 || *found)
        return RG_OK;
    if (!matrix->home->on_device) {
        *found = exceeds_i64(block->values, block->nnz);
        return RG_OK;
    }
    uint64_t *values = NULL;
    RG_TRY(rg_host_alloc(block->nnz, sizeof *values, &values, "choosing the type"));
    rg_status status = matrix->home->memory->download(matrix->home, values, block->values,
                                                      (size_t)block->nnz * sizeof *values);
    *found = status == RG_OK && exceeds_i64(values, block->nnz);
    free(values);
    return status;
}

static void warn_of_wrapping(const rg_team *team) {
    rg_warn(team, "u64 values of 2^63 and over wrap to negative numbers in the product's type, "
                  "i64; choose the type u64 or f64 to keep them positive");
}

rg_status rg_automatic_type(rg_team *team, const rg_matrix *const *operands, int count,
                            rg_semiring semiring, rg_type *type) {
    *type = choose_type(operands, count, semiring);
    bool any_signed = false, any_unsigned = false;
    for (int i = 0; i < count; i++) {
        any_signed |= operands[i]->type == RG_I64;
        any_unsigned |= operands[i]->type == RG_U64;
    }
    if (*type != RG_I64 || !any_unsigned)
        return RG_OK;
    int64_t large = false;
    rg_status status = RG_OK;
    for (int i = 0; i < count && status == RG_OK; i++)
        status = look_for_large(operands[i], &large);
    RG_TRY(rg_agree_max(team, status, &large, 1));
    if (large && any_signed)
        warn_of_wrapping(team);
    else if (large)
        *type = RG_U64;
    return RG_OK;
}

typedef struct number {
    double real, imaginary;
} number;

static number load(rg_type type, const void *values, int64_t e) {
    const float *floats = values;
    const double *doubles = values;
    switch (type) {
    case RG_F32:
        return (number){floats[e], 0};
    case RG_F64:
        return (number){doubles[e], 0};
    case RG_C64:
        return (number){floats[2 * e], floats[2 * e + 1]};
    case RG_C128:
        return (number){doubles[2 * e], doubles[2 * e + 1]};
    case RG_I64:
        return (number){(double)((const int64_t *)values)[e], 0};
    case RG_U64:
        return (number){(double)((const uint64_t *)values)[e], 0};
    default:
        return (number){1, 0};
    }
}

static const char *store_integer(rg_type type, uint64_t *value, double x) {
    if (!(x >= -0x1p63 && x < (type == RG_I64 ? 0x1p63 : 0x1p64)))
        return "is out of that type's range";
    if (x != trunc(x))
        return "would lose its fraction";
    *value = x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    return NULL;
}

/* Returns what is wrong, or NULL. */
static const char *store(rg_type type, void *values, int64_t e, number x) {
    float *floats = values;
    double *doubles = values;
    if (x.imaginary != 0 && !rg_type_is_complex(type))
        return "would lose its imaginary part";
    switch (type) {
    case RG_F32:
        floats[e] = (float)x.real;
        return NULL;
    case RG_F64:
        doubles[e] = x.real;
        return NULL;
    case RG_C64:
        floats[2 * e] = (float)x.real;
        floats[2 * e + 1] = (float)x.imaginary;
        return NULL;
    case RG_C128:
        doubles[2 * e] = x.real;
        doubles[2 * e + 1] = x.imaginary;
        return NULL;
    default:
        return store_integer(type, (uint64_t *)values + e, x.real);
    }
}

static bool overflows_float(double x) {
    return isinf((float)x) && isfinite(x);
}

rg_status rg_convert_values(const rg_team *team, const rg_matrix *matrix, rg_type type, void *to) {
    const rg_csr *block = &matrix->block;
    if (matrix->type == RG_U64 && type == RG_I64 && exceeds_i64(block->values, block->nnz))
        warn_of_wrapping(team);
    if (rg_type_is_integer(matrix->type) && rg_type_is_integer(type))
        return rg_copy(team->host, to, team->host, block->values, block->nnz, sizeof(int64_t));
    bool single = type == RG_F32 || type == RG_C64, overflowed = false;
    for (int64_t e = 0; e < block->nnz; e++) {
        number x = load(matrix->type, block->values, e);
        overflowed |= single && (overflows_float(x.real) || overflows_float(x.imaginary));
        const char *fault = store(type, to, e, x);
        if (!fault)
            continue;
        int64_t row = rg_count_below(block->offsets + 1, block->rows, e + 1);
        return rg_fail(RG_BAD_INPUT,
                       "cannot convert %s to %s: the entry in row %" PRId64 ", column %" PRId64
                       " (counting from 0) %s",
                       rg_type_name(matrix->type), rg_type_name(type),
                       matrix->layout.starts[team->rank] + row, rg_matrix_column(matrix, e), fault);
    }
    if (overflowed)
        rg_warn(team,
                "finite values overflow to infinity in the product's type, %s; choose the "
                "type %s to keep them",
                rg_type_name(type), type == RG_F32 ? "f64" : "c128");
    return RG_OK;
}

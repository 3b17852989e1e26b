#include "dist/matrix/convert.h"

#include "core/convert.h"
#include "core/memory.h"
#include "core/moves.h"

#include <inttypes.h>

/* Values that a backend cannot read where they are reach it in pieces of up to this many. */
enum { MOST_STAGED = 1 << 22 };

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

/* Sets `found` if this rank's block has a u64 value that i64 cannot hold. */
static rg_status look_for_large(const rg_matrix *matrix, int64_t *found) {
    rg_backend *home = matrix->home;
    rg_conversion trial;
    if (matrix->type != RG_U64 || *found)
        return RG_OK;
    RG_TRY(home->moves->convert(home, RG_I64, NULL, RG_U64, matrix->block.values, matrix->block.nnz,
                                &trial));
    *found = (trial.flaws & RG_WRAPS) != 0;
    return RG_OK;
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

static rg_status refuse(const rg_team *team, const rg_matrix *matrix, rg_type type, int64_t entry) {
    const rg_csr *block = &matrix->block;
    rg_backend *home = matrix->home;
    size_t size = rg_type_bytes(matrix->type);
    union {
        float singles[2];
        double doubles[2];
    } value = {0}, converted;
    int64_t row = 0, offset = 0;
    int32_t column = 0;
    RG_TRY(home->rows->search(home, block->offsets, block->rows, entry, &row, &offset));
    RG_TRY(rg_copy(team->host, &column, home, block->columns + entry, 1, sizeof column));
    RG_TRY(rg_copy(team->host, &value, home, rg_item(block->values, entry, size), 1, size));
    rg_conversion alone;
    RG_TRY(
        team->host->moves->convert(team->host, type, &converted, matrix->type, &value, 1, &alone));
    unsigned flaw = alone.flaws;
    const char *fault = flaw == RG_LOSES_IMAGINARY ? "would lose its imaginary part"
                        : flaw == RG_OUT_OF_RANGE  ? "is out of that type's range"
                                                   : "would lose its fraction";
    return rg_fail(RG_BAD_INPUT,
                   "cannot convert %s to %s: the entry in row %" PRId64 ", column %" PRId64
                   " (counting from 0) %s",
                   rg_type_name(matrix->type), rg_type_name(type),
                   matrix->layout.starts[team->rank] + (offset <= entry ? row : 0),
                   matrix->global_columns ? matrix->global_columns[column] : column, fault);
}

static rg_status convert_in_pieces(const rg_matrix *matrix, rg_type type, rg_backend *home,
                                   void *to, rg_conversion *all) {
    const rg_csr *block = &matrix->block;
    size_t size = rg_type_bytes(matrix->type);
    int64_t piece = block->nnz;
    void *staged = NULL;
    rg_status status = RG_OK;
    if (size > 0 && !rg_can_read(home, matrix->home)) {
        int64_t affordable = rg_most(rg_memory_available(home) / 2 / (int64_t)size, 1);
        piece = rg_least(piece, rg_least(affordable, MOST_STAGED));
        RG_TRY(rg_alloc(home, piece, size, &staged, "values to convert"));
    }
    for (int64_t first = 0; first < block->nnz && !(all->flaws & RG_REFUSED); first += piece) {
        int64_t count = rg_least(piece, block->nnz - first);
        const void *from = rg_item(block->values, first, size);
        rg_conversion found;
        if (staged)
            RG_CHECK(rg_copy(home, staged, matrix->home, from, count, size));
        RG_CHECK(home->moves->convert(home, type, rg_item(to, first, rg_type_bytes(type)),
                                      matrix->type, staged ? staged : from, count, &found));
        all->flaws |= found.flaws;
        if (found.flaws & RG_REFUSED)
            all->first_refused = first + found.first_refused;
    }
done:
    rg_release(home, staged);
    return status;
}

rg_status rg_convert_values(const rg_team *team, const rg_matrix *matrix, rg_type type,
                            rg_backend *home, void *to) {
    const rg_csr *block = &matrix->block;
    rg_conversion found = {INT64_MAX, 0};
    if (matrix->type == type)
        return rg_copy(home, to, matrix->home, block->values, block->nnz, rg_type_bytes(type));
    RG_TRY(convert_in_pieces(matrix, type, home, to, &found));
    if (found.flaws & RG_REFUSED)
        return refuse(team, matrix, type, found.first_refused);
    if (found.flaws & RG_WRAPS)
        warn_of_wrapping(team);
    if (found.flaws & RG_OVERFLOWS)
        rg_warn(team,
                "finite values overflow to infinity in the product's type, %s; choose the "
                "type %s to keep them",
                rg_type_name(type), type == RG_F32 ? "f64" : "c128");
    return RG_OK;
}

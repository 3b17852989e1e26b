/* Writes Matrix Market text. */
#include "io/mtx/mtx.h"

#include "io/text/decimal.h"
#include "io/text/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static rg_status print_header(const rg_writer *writer, char **text) {
    static const char *const fields[RG_TYPE_COUNT] = {
        [RG_F32] = "real",     [RG_F64] = "real",    [RG_C64] = "complex",
        [RG_C128] = "complex", [RG_I64] = "integer", [RG_U64] = "unsigned-integer",
        [RG_BOOL] = "pattern"};
    char *provenance = json_dumps(writer->provenance, JSON_ENSURE_ASCII);
    bool printed =
        provenance && asprintf(text,
                               "%%%%MatrixMarket matrix coordinate %s general\n%% provenance: %s\n"
                               "%" PRId64 " %" PRId64 " %" PRId64 "\n",
                               fields[writer->shape.type], provenance, writer->shape.rows,
                               writer->shape.cols, writer->nnz) >= 0;
    free(provenance);
    return printed ? RG_OK : rg_fail(RG_NO_MEMORY, "out of memory for the provenance");
}

static char *print_line(const rg_writer *writer, const rg_chunk *chunk, int64_t row, int64_t entry,
                        char *text) {
    text = rg_print_unsigned(text, (uint64_t)row + 1);
    *text++ = ' ';
    text = rg_print_unsigned(text, (uint64_t)rg_chunk_column(chunk, entry) + 1);
    text = rg_print_value(text, ' ', writer->shape.type, chunk->block.values, entry);
    *text++ = '\n';
    return text;
}

static rg_status begin(rg_writer *writer) {
    if (writer->shape.type == RG_U64)
        rg_warn(
            writer->team,
            "%.900s has SciPy's field \"unsigned-integer\", which R and MATLAB do not read; for "
            "them choose --type i64 or f64",
            writer->name);
    return rg_text_begin(writer, print_header);
}

static rg_status append(rg_writer *writer, const rg_chunk *chunk) {
    return rg_text_append(writer, chunk, print_line, INT64_C(4) * (RG_DECIMAL_BYTES + 1));
}

static rg_status finish(rg_writer *writer) {
    return rg_text_finish(writer, print_header);
}

const rg_encoder rg_mtx_encoder = {.begin = begin, .finish = finish, .append = append};

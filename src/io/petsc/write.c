/* Writes what a default build of PETSc loads: doubles, and 32-bit integers where they fit. Each
 * rank writes its part of the row lengths, of the columns and of the values. */
#include "io/petsc/petsc.h"

#include "core/limits.h"
#include "io/file.h"

#include <endian.h>
#include <unistd.h>

enum { LENGTHS, COLUMNS, VALUES, STEP = 1 << 14 };

/* Not known until the entries are counted. */
static int64_t integer_bytes(const rg_writer *writer) {
    int64_t largest = rg_most(writer->nnz, rg_most(writer->shape.rows, writer->shape.cols));
    return largest > rg_limits.narrow_columns ? 8 : 4;
}

static int64_t parts_of(rg_type type) {
    return rg_type_is_complex(type) ? 2 : 1;
}

static void encode(const int64_t *words, int64_t count, int64_t width, char *to) {
    for (int64_t i = 0; i < count; i++)
        rg_index_set(to, width, i,
                     width == 4 ? (int64_t)htobe32((uint32_t)words[i])
                                : (int64_t)htobe64(words[i]));
}

/* Takes 64-bit words in this machine's order, which is also how a spool holds them. */
static rg_status put_words(rg_writer *writer, rg_section *section, const void *words,
                           int64_t bytes) {
    int64_t width = section->extent == VALUES ? 8 : integer_bytes(writer);
    if (section->spool >= 0)
        return rg_section_write(writer, section, words, bytes);
    encode(words, bytes / 8, width, writer->buffer);
    return rg_section_write(writer, section, writer->buffer, bytes / 8 * width);
}

/* Collective. Makes the draft, and gives where this rank's part of each section starts. */
static rg_status place_sections(rg_writer *writer, int64_t places[RG_SECTIONS]) {
    const rg_shape *shape = &writer->shape;
    const int64_t width = integer_bytes(writer), value_bytes = 8 * parts_of(shape->type);
    const int64_t columns = (4 + shape->rows) * width, values = columns + writer->nnz * width;
    rg_output *output = &writer->output;
    rg_status status = RG_OK;
    places[LENGTHS] = (4 + writer->first_row) * width;
    places[COLUMNS] = columns + writer->nnz_before * width;
    places[VALUES] = values + writer->nnz_before * value_bytes;
    if (writer->team->rank == 0) {
        encode((int64_t[]){RG_PETSC_MATRIX_MARK, shape->rows, shape->cols, writer->nnz}, 4, width,
               writer->buffer);
        RG_CHECK(rg_output_create(output));
        RG_CHECK(ftruncate(output->file, values + writer->nnz * value_bytes) == 0
                     ? RG_OK
                     : rg_write_failed());
        status = rg_output_write(output, LENGTHS, writer->buffer, 4 * width, 0);
    }
done:
    return rg_output_join(output, status);
}

static rg_status begin(rg_writer *writer) {
    int64_t places[RG_SECTIONS] = {0};
    RG_TRY(writer->promised >= 0 ? place_sections(writer, places) : RG_OK);
    return rg_sections_start(writer, places);
}

/* The bits, as a double, of the nth part of all the values. */
static int64_t value_word(rg_type type, const void *values, int64_t n) {
    double value = type == RG_BOOL                    ? 1
                   : type == RG_I64                   ? (double)((const int64_t *)values)[n]
                   : type == RG_U64                   ? (double)((const uint64_t *)values)[n]
                   : type == RG_F32 || type == RG_C64 ? ((const float *)values)[n]
                                                      : ((const double *)values)[n];
    int64_t word = 0;
    memcpy(&word, &value, sizeof word);
    return word;
}

static rg_status append(rg_writer *writer, const rg_chunk *chunk) {
    const rg_csr *block = &chunk->block;
    const rg_type type = writer->shape.type;
    const int64_t counts[] = {block->rows, block->nnz, block->nnz * parts_of(type)};
    const int64_t first = block->offsets[0];
    int64_t words[STEP];
    for (int s = 0; s < RG_SECTIONS; s++)
        for (int64_t done = 0; done < counts[s]; done += STEP) {
            int64_t count = rg_least(STEP, counts[s] - done);
            for (int64_t i = done; i < done + count; i++)
                words[i - done] = s == LENGTHS ? block->offsets[i + 1] - block->offsets[i]
                                  : s == COLUMNS
                                      ? rg_chunk_column(chunk, first + i)
                                      : value_word(type, block->values, first * parts_of(type) + i);
            RG_TRY(put_words(writer, &writer->sections[s], words, 8 * count));
        }
    return RG_OK;
}

static rg_status finish(rg_writer *writer) {
    int64_t places[RG_SECTIONS] = {0};
    if (writer->promised >= 0)
        return RG_OK;
    RG_TRY(place_sections(writer, places));
    for (int s = 0; s < RG_SECTIONS; s++)
        RG_TRY(rg_section_unspool(writer, &writer->sections[s], places[s], put_words));
    return RG_OK;
}

const rg_encoder rg_petsc_encoder = {.begin = begin, .finish = finish, .append = append};

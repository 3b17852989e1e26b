#include "io/output/csr.h"

#include "core/limits.h"

int rg_csr_item_bytes(const rg_writer *writer, int section) {
    if (section == RG_VALUES)
        return writer->shape.type == RG_BOOL ? 1 : (int)rg_type_bytes(writer->shape.type);
    int64_t bound = section == RG_POINTERS ? writer->nnz : writer->shape.cols;
    return bound > rg_limits.narrow_columns ? 8 : 4;
}

/* Collective. Makes the frame, and gives where this rank's part of each array starts. A rank writes
 * the offset after each of its rows. */
static rg_status place_sections(rg_writer *writer, rg_frame_maker *make_frame,
                                int64_t places[RG_SECTIONS]) {
    rg_status status = make_frame(writer, places);
    RG_TRY(rg_team_share(writer->team, status, places, RG_SECTIONS * sizeof *places));
    for (int s = 0; s < RG_SECTIONS; s++)
        places[s] += (s == RG_POINTERS ? writer->first_row + 1 : writer->nnz_before) *
                     rg_csr_item_bytes(writer, s);
    return rg_output_join(&writer->output, RG_OK);
}

rg_status rg_csr_begin(rg_writer *writer, rg_frame_maker *make_frame) {
    int64_t places[RG_SECTIONS] = {0};
    if (writer->promised >= 0)
        RG_TRY(place_sections(writer, make_frame, places));
    return rg_sections_start(writer, places);
}

static rg_status put_offsets(rg_writer *writer, rg_section *section, const int64_t *offsets,
                             int64_t count, int64_t shift, int width) {
    const int64_t step = RG_WRITER_BUFFER_BYTES / width;
    for (int64_t done = 0; done < count; done += step) {
        int64_t items = rg_least(step, count - done);
        for (int64_t i = 0; i < items; i++)
            rg_index_set(writer->buffer, width, i, offsets[done + i] + shift);
        RG_TRY(rg_section_write(writer, section, writer->buffer, items * width));
    }
    return RG_OK;
}

/* A spool holds 64-bit offsets from the rank's first entry. */
static rg_status put_spooled_offsets(rg_writer *writer, rg_section *section, const void *data,
                                     int64_t bytes) {
    return put_offsets(writer, section, data, bytes / 8, writer->nnz_before,
                       rg_csr_item_bytes(writer, RG_POINTERS));
}

/* Entries [first, first + count) in the form that the file has. */
static const void *encode(rg_writer *writer, const rg_chunk *chunk, int section, int64_t first,
                          int64_t count) {
    int width = rg_csr_item_bytes(writer, section);
    if (section == RG_VALUES && writer->shape.type == RG_BOOL)
        return memset(writer->buffer, 1, (size_t)count);
    if (section == RG_VALUES)
        return (const char *)chunk->block.values + first * width;
    if (width == 4 && !chunk->global_columns)
        return chunk->block.columns + first;
    for (int64_t i = 0; i < count; i++)
        rg_index_set(writer->buffer, width, i, rg_chunk_column(chunk, first + i));
    return writer->buffer;
}

rg_status rg_csr_append(rg_writer *writer, const rg_chunk *chunk) {
    const rg_csr *block = &chunk->block;
    int64_t first = block->offsets[0];
    RG_TRY(put_offsets(writer, &writer->sections[RG_POINTERS], block->offsets + 1, block->rows,
                       writer->nnz_before + writer->nnz_done - first,
                       writer->promised < 0 ? 8 : rg_csr_item_bytes(writer, RG_POINTERS)));
    for (int s = RG_INDICES; s <= RG_VALUES; s++) {
        int width = rg_csr_item_bytes(writer, s);
        const int64_t step = RG_WRITER_BUFFER_BYTES / width;
        for (int64_t done = 0; done < block->nnz; done += step) {
            int64_t count = rg_least(step, block->nnz - done);
            RG_TRY(rg_section_write(writer, &writer->sections[s],
                                    encode(writer, chunk, s, first + done, count), count * width));
        }
    }
    return RG_OK;
}

rg_status rg_csr_finish(rg_writer *writer, rg_frame_maker *make_frame) {
    int64_t places[RG_SECTIONS] = {0};
    if (writer->promised >= 0)
        return RG_OK;
    RG_TRY(place_sections(writer, make_frame, places));
    for (int s = 0; s < RG_SECTIONS; s++)
        RG_TRY(rg_section_unspool(writer, &writer->sections[s], places[s],
                                  s == RG_POINTERS ? put_spooled_offsets : rg_section_write));
    return RG_OK;
}

#include "io/arrays/raw.h"

#include "dist/matrix/entries.h"
#include "io/file.h"

#include <endian.h>

enum { PARTS_AT_ONCE = 1 << 13 };

rg_status rg_fetch_from_file(rg_raw *raw, int64_t offset, int64_t bytes, void *to) {
    return rg_read_at(raw->file, to, bytes, raw->position + offset);
}

rg_status rg_fetch_from_memory(rg_raw *raw, int64_t offset, int64_t bytes, void *to) {
    memcpy(to, raw->memory + (raw->position + offset), (size_t)bytes);
    return RG_OK;
}

/* The bits of a number, with its sign extended. Reads 8 bytes. */
static inline uint64_t load(rg_raw raw, const char *at) {
    const int spare = 64 - 8 * raw.width;
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    word = raw.big_endian ? be64toh(word) : le64toh(word) << spare;
    return raw.kind == RG_SIGNED ? (uint64_t)((int64_t)word >> spare) : word >> spare;
}

static double as_double(rg_raw raw, uint64_t bits) {
    union {
        uint32_t bits;
        float value;
    } single = {(uint32_t)bits};
    return raw.kind == RG_REAL     ? single.value
           : raw.kind == RG_SIGNED ? (double)(int64_t)bits
                                   : (double)bits;
}

/* `bytes` is the size of a number, or of a part of one, in `to`. */
static rg_status convert(const rg_array *array, int64_t first, int64_t parts, bool indices,
                         size_t bytes, char *to) {
    const rg_raw raw = *(rg_raw *)array->source;
    const int64_t most = bytes == 4 ? INT32_MAX : INT64_MAX;
    bool widened = !indices && array->type == RG_F64 && (raw.kind != RG_REAL || raw.width == 4);
    char stored[(PARTS_AT_ONCE + 1) * 8];
    RG_TRY(raw.fetch(array->source, first * raw.width, parts * raw.width, stored));
    memset(stored + parts * raw.width, 0, 8);
    for (int64_t i = 0; i < parts; i++) {
        int64_t bits = (int64_t)load(raw, stored + i * raw.width);
        if (indices)
            bits = raw.kind == RG_UNSIGNED && bits < 0 ? most
                                                       : rg_most(-most - 1, rg_least(bits, most));
        if (widened)
            ((double *)to)[i] = as_double(raw, (uint64_t)bits);
        else
            rg_index_set(to, bytes, i, bits);
    }
    return RG_OK;
}

static rg_status read_raw(const rg_array *array, int64_t first, int64_t count, size_t index_bytes,
                          void *items) {
    const int each = rg_type_is_complex(array->type) ? 2 : 1;
    const size_t bytes = index_bytes ? index_bytes : rg_type_bytes(array->type) / each;
    const int64_t parts = count * each;
    /* Messages belong to threads, so after a failure this one meets it for itself. */
    for (int threads = parts > PARTS_AT_ONCE ? (int)rg_most(array->threads, 1) : 1;; threads = 1) {
        unsigned status = RG_OK;
#pragma omp parallel for num_threads(threads) reduction(max : status)
        for (int64_t done = 0; done < parts; done += PARTS_AT_ONCE)
            if (status == RG_OK)
                status = convert(array, first * each + done, rg_least(PARTS_AT_ONCE, parts - done),
                                 index_bytes > 0, bytes, (char *)items + done * bytes);
        if (status == RG_OK || threads == 1)
            return (rg_status)status;
    }
}

rg_array rg_raw_array(rg_raw *raw, const char *name, int64_t length) {
    bool single = raw->width == 4;
    rg_type type = raw->kind == RG_REAL                          ? (single ? RG_F32 : RG_F64)
                   : raw->kind == RG_COMPLEX                     ? (single ? RG_C64 : RG_C128)
                   : raw->kind == RG_UNSIGNED && raw->width == 8 ? RG_U64
                                                                 : RG_I64;
    return (rg_array){.name = name,
                      .dimensions = 1,
                      .length = length,
                      .rows = length,
                      .row_length = 1,
                      .type = type,
                      .boolean = raw->kind == RG_TRUTH,
                      .read = read_raw,
                      .source = raw};
}

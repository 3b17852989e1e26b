#include "io/numpy/npy.h"

#include "core/arrays.h"
#include "io/packed/unpack.h"

#include <stdlib.h>

enum { LONGEST_HEADER = 4096, MAGIC_BYTES = 8 };

static rg_status open_stream(rg_npy *npy) {
    rg_layer_close(npy->stream);
    RG_TRY(rg_unpack(npy->file, NULL, &npy->stream));
    if (!npy->member)
        return RG_OK;
    if (!npy->stream->is_archive)
        return rg_fail(RG_BAD_INPUT, "the file changed while it was being opened");
    /* The values of a graph may be all ones, which shrink as far as anything can. */
    npy->stream->ratio = RG_DEFLATE_RATIO;
    return rg_archive_find(npy->stream, npy->member);
}

static rg_status refuse_truncated(const rg_npy *npy) {
    return rg_fail(RG_BAD_INPUT, "%s is truncated", npy->member ? npy->member : "the NumPy file");
}

static rg_status read_exactly(rg_npy *npy, void *to, int64_t bytes) {
    int64_t got = 0;
    RG_TRY(to ? rg_layer_read(npy->stream, to, bytes, &got)
              : rg_layer_skip(npy->stream, bytes, &got));
    return got == bytes ? RG_OK : refuse_truncated(npy);
}

static rg_status fetch_from_member(rg_raw *raw, int64_t offset, int64_t bytes, void *to) {
    rg_npy *npy = (rg_npy *)raw;
    if (offset < npy->passed) {
        RG_TRY(open_stream(npy));
        npy->passed = -raw->position;
    }
    RG_TRY(read_exactly(npy, NULL, offset - npy->passed));
    RG_TRY(read_exactly(npy, to, bytes));
    npy->passed = offset + bytes;
    return npy->passed == npy->bytes ? rg_layer_finish(npy->stream) : RG_OK;
}

/* The header is a Python dictionary. Returns what follows a key, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\":( ") : "";
}

static bool parse_type(const char *at, rg_raw *raw) {
    if (!*at || !strchr("<>|=", at[0]) || !at[1] || !strchr("biufcSU", at[1]))
        return false;
    long width = rg_least(strtol(at + 2, NULL, 10), LONGEST_HEADER);
    raw->kind = (rg_number_kind)at[1];
    raw->big_endian = at[0] == '>' || (at[0] == '=' && RG_NATIVE_BIG_ENDIAN);
    raw->width = (int)(at[1] == RG_COMPLEX ? width / 2 : at[1] == 'U' ? 4 * width : width);
    if (at[1] == 'S' || at[1] == 'U')
        return width > 0;
    return raw->width == 4 || raw->width == 8 ||
           ((raw->width == 1 || raw->width == 2) && strchr("biu", at[1]));
}

static bool parse_shape(const char *at, rg_npy *npy, int64_t *length) {
    *length = 1;
    for (char *end = NULL; *at != ')'; at = end + strspn(end, "L, ")) {
        int64_t extent = strtoll(at, &end, 10);
        if (end == at || extent < 0 || npy->dimensions == 3 ||
            __builtin_mul_overflow(*length, extent, length))
            return false;
        npy->extents[npy->dimensions++] = extent;
    }
    int item_bytes = npy->raw.width * (npy->raw.kind == RG_COMPLEX ? 2 : 1);
    return !__builtin_mul_overflow(*length, item_bytes, &npy->bytes);
}

rg_status rg_npy_open(const char *file, const char *member, rg_npy *npy, rg_array *array) {
    const char *name = member ? member : "the array";
    unsigned char start[MAGIC_BYTES + 4] = "";
    char header[LONGEST_HEADER + 1] = "";
    *npy = (rg_npy){.file = file, .member = member};
    RG_TRY(open_stream(npy));
    RG_TRY(read_exactly(npy, start, MAGIC_BYTES));
    int size_bytes = start[6] == 1 ? 2 : 4;
    RG_TRY(read_exactly(npy, start + MAGIC_BYTES, size_bytes));
    int64_t bytes = start[8] | start[9] << 8, length = 0;
    if (memcmp(start, "\x93NUMPY", 6) != 0 || bytes > LONGEST_HEADER || start[10] || start[11])
        return rg_fail(RG_BAD_INPUT, "%s lacks the header of a NumPy array of numbers", name);
    RG_TRY(read_exactly(npy, header, bytes));
    if (!parse_type(value_of(header, "descr"), &npy->raw))
        return rg_fail(RG_BAD_INPUT,
                       "%s must hold booleans, integers, or real or complex numbers of 32 or 64 "
                       "bits a part; save a sparse matrix with scipy.sparse.save_npz",
                       name);
    if (!parse_shape(value_of(header, "shape"), npy, &length))
        return rg_fail(RG_BAD_INPUT, "%s has a damaged shape, or over three dimensions", name);
    npy->by_column = *value_of(header, "fortran_order") == 'T';
    npy->raw.position = MAGIC_BYTES + size_bytes + bytes;
    npy->raw.file = npy->stream->file;
    npy->raw.fetch = member ? fetch_from_member : rg_fetch_from_file;
    if (!member && npy->bytes > npy->stream->file_bytes - npy->raw.position)
        return refuse_truncated(npy);
    *array = rg_raw_array(&npy->raw, name, length);
    if (strchr("SU", (int)npy->raw.kind))
        array->type = RG_TYPE_COUNT;
    if (npy->dimensions > 1 && length > 0) {
        array->rows = npy->extents[0];
        array->row_length = length / array->rows;
    }
    return RG_OK;
}

void rg_npy_close(rg_npy *npy) {
    rg_layer_close(npy->stream);
    npy->stream = NULL;
}

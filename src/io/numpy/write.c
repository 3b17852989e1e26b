/* Writes CSR as scipy.sparse.save_npz does without compression, so that each rank can write its
 * part of the arrays in place. Rank 0 then adds what surrounds them in the zip, which no library
 * lets others fill in. */
#include "io/numpy/numpy.h"

#include "core/memory.h"
#include "io/arrays/raw.h"
#include "io/file.h"
#include "io/output/csr.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { SHAPE = RG_SECTIONS, FORMAT, PROVENANCE, MEMBERS };
enum { NPY_BYTES = 128, LOCAL_BYTES = 50, CENTRAL_BYTES = 74, END_BYTES = 98, ZIP64 = 45 };

typedef struct member {
    const char *name;
    char npy[NPY_BYTES + 1]; /* its header */
    const void *items;       /* those that rank 0 writes, which come first */
    int64_t item_bytes, all_item_bytes;
    int64_t start, items_start; /* in the file */
    int64_t checksum;
} member;

typedef struct zip {
    member members[MEMBERS];
    int64_t shape[2];
    char *provenance;
    int64_t directory, size;
} zip;

/* A negative length is that of a scalar. */
static member describe(const char *name, char kind, int64_t width, int64_t length) {
    member made = {name, "\x93NUMPY\1\0\x76",
                   .all_item_bytes = length < 0 ? width : length * width};
    char shape[32] = "", dictionary[NPY_BYTES];
    if (length >= 0)
        (void)snprintf(shape, sizeof shape, "%" PRId64 ",", length);
    (void)snprintf(dictionary, sizeof dictionary,
                   "{'descr': '%c%c%" PRId64 "', 'fortran_order': False, 'shape': (%s), }",
                   kind == 'S' || width == 1 ? '|'
                   : RG_NATIVE_BIG_ENDIAN    ? '>'
                                             : '<',
                   kind, width, shape);
    (void)snprintf(made.npy + 10, NPY_BYTES - 9, "%-117.117s\n", dictionary);
    return made;
}

/* Free the provenance whatever the status. */
static rg_status plan(const rg_writer *writer, zip *self) {
    static const char kinds[RG_TYPE_COUNT] = {
        [RG_F32] = 'f', [RG_F64] = 'f', [RG_C64] = 'c', [RG_C128] = 'c',
        [RG_I64] = 'i', [RG_U64] = 'u', [RG_BOOL] = 'b'};
    static const int64_t first_offset = 0;
    *self = (zip){.shape = {writer->shape.rows, writer->shape.cols},
                  .provenance = json_dumps(writer->provenance, JSON_ENSURE_ASCII)};
    if (!self->provenance) {
        rg_fail(RG_NO_MEMORY, "out of memory for the provenance");
        return RG_NO_MEMORY;
    }
    member *all = self->members;
    all[RG_POINTERS] =
        describe("indptr.npy", 'i', rg_csr_item_bytes(writer, RG_POINTERS), self->shape[0] + 1);
    all[RG_INDICES] =
        describe("indices.npy", 'i', rg_csr_item_bytes(writer, RG_INDICES), writer->nnz);
    all[RG_VALUES] = describe("data.npy", kinds[writer->shape.type],
                              rg_csr_item_bytes(writer, RG_VALUES), writer->nnz);
    all[SHAPE] = describe("shape.npy", 'i', 8, 2);
    all[FORMAT] = describe("format.npy", 'S', 3, -1);
    all[PROVENANCE] = describe("provenance.npy", 'S', (int64_t)strlen(self->provenance), -1);
    const void *items[MEMBERS] = {&first_offset, "", "", self->shape, "csr", self->provenance};
    for (int m = 0; m < MEMBERS; m++) {
        int64_t name_bytes = (int64_t)strlen(all[m].name);
        all[m].items = items[m];
        all[m].item_bytes = m == RG_POINTERS ? rg_csr_item_bytes(writer, m)
                            : m < SHAPE      ? 0
                                             : all[m].all_item_bytes;
        all[m].start = self->directory;
        all[m].items_start = all[m].start + LOCAL_BYTES + name_bytes + NPY_BYTES;
        all[m].checksum =
            rg_checksum(rg_checksum(0, all[m].npy, NPY_BYTES), items[m], all[m].item_bytes);
        self->directory = all[m].items_start + all[m].all_item_bytes;
        self->size += CENTRAL_BYTES + name_bytes;
    }
    self->size += self->directory + END_BYTES;
    return RG_OK;
}

static rg_status create_frame(rg_writer *writer, int64_t places[RG_SECTIONS]) {
    zip self = {0};
    rg_status status = RG_OK;
    writer->output.summed = true;
    if (writer->team->rank > 0)
        return RG_OK;
    RG_CHECK(plan(writer, &self));
    RG_CHECK(rg_output_create(&writer->output));
    RG_CHECK(ftruncate(writer->output.file, self.size) == 0 ? RG_OK : rg_write_failed());
    for (int s = 0; s < RG_SECTIONS; s++)
        places[s] = self.members[s].items_start;
done:
    free(self.provenance);
    return status;
}

/* Appends little-endian numbers, whose sizes in bytes are the digits of `sizes`. */
static char *put(char *at, const char *sizes, const int64_t *numbers) {
    for (; *sizes; sizes++, numbers++)
        for (int byte = 0; byte < *sizes - '0'; byte++)
            *at++ = (char)((uint64_t)*numbers >> 8 * byte);
    return at;
}

/* A member's header, before its data or in the directory. Its sizes are in the 64-bit extension. */
static char *put_header(char *at, const member *file, bool central) {
    const int64_t bytes = NPY_BYTES + file->all_item_bytes, first_day = 0x21;
    at = put(at, central ? "42" : "4", (int64_t[]){central ? 0x02014b50 : 0x04034b50, ZIP64});
    at = put(at, "2222244422",
             (int64_t[]){ZIP64, 0, 0, 0, first_day, file->checksum, -1, -1,
                         (int64_t)strlen(file->name), central ? 28 : 20});
    at = put(at, central ? "22244" : "", (int64_t[]){0, 0, 0, 0, -1});
    at = stpcpy(at, file->name);
    return put(at, central ? "22888" : "2288",
               (int64_t[]){1, central ? 24 : 16, bytes, bytes, file->start});
}

static char *put_directory(char *at, const zip *self) {
    const int64_t end = self->size - END_BYTES, bytes = end - self->directory;
    for (int m = 0; m < MEMBERS; m++)
        at = put_header(at, &self->members[m], true);
    at = put(
        at, "4822448888",
        (int64_t[]){0x06064b50, 44, ZIP64, ZIP64, 0, 0, MEMBERS, MEMBERS, bytes, self->directory});
    at = put(at, "4484", (int64_t[]){0x07064b50, 0, end, 1});
    return put(at, "42222442",
               (int64_t[]){0x06054b50, 0, 0, MEMBERS, MEMBERS, bytes,
                           rg_least(self->directory, UINT32_MAX), 0});
}

/* Fills the gap before each of the three arrays, and that after the last. */
static rg_status write_gaps(rg_output *output, const zip *self, char *buffer) {
    for (int gap = 0; gap <= RG_SECTIONS; gap++) {
        char *at = buffer;
        for (int m = gap; m < (gap < RG_SECTIONS ? gap + 1 : MEMBERS); m++) {
            const member *file = &self->members[m];
            at = mempcpy(put_header(at, file, false), file->npy, NPY_BYTES);
            at = mempcpy(at, file->items, (size_t)file->item_bytes);
        }
        at = gap == RG_SECTIONS ? put_directory(at, self) : at;
        RG_TRY(rg_output_write(output, RG_WRITTEN_EXTENTS + gap, buffer, at - buffer,
                               self->members[gap].start));
    }
    return RG_OK;
}

/* `extents` are each rank's part of the arrays. */
static rg_status write_frame(rg_writer *writer, const rg_extent *extents) {
    zip self;
    char *buffer = NULL;
    rg_status status = RG_OK;
    RG_CHECK(plan(writer, &self));
    for (int i = 0; i < writer->team->size * RG_SECTIONS; i++) {
        int64_t *checksum = &self.members[i % RG_SECTIONS].checksum;
        *checksum = (int64_t)crc32_combine((uLong)*checksum, (uLong)extents[i].checksum,
                                           extents[i].end - extents[i].start);
    }
    RG_CHECK(
        rg_host_alloc(self.size - self.members[SHAPE].start, 1, &buffer, "the zip's directory"));
    status = write_gaps(&writer->output, &self, buffer);
done:
    free(buffer);
    free(self.provenance);
    return status;
}

static rg_status begin(rg_writer *writer) {
    return rg_csr_begin(writer, create_frame);
}

static rg_status finish(rg_writer *writer) {
    rg_team *team = writer->team;
    rg_extent *extents = NULL;
    rg_status status = rg_csr_finish(writer, create_frame);
    if (status == RG_OK)
        status =
            rg_host_alloc(team->size, RG_SECTIONS * sizeof *extents, &extents, "the checksums");
    RG_CHECK(rg_agree(team, status));
    RG_CHECK(rg_team_allgather(team, (const int64_t *)writer->output.extents,
                               RG_SECTIONS * sizeof(rg_extent) / sizeof(int64_t),
                               (int64_t *)extents));
    status = team->rank == 0 && extents ? write_frame(writer, extents) : RG_OK;
done:
    free(extents);
    return status;
}

const rg_encoder rg_npz_encoder = {.begin = begin, .finish = finish, .append = rg_csr_append};

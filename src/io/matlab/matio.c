#include "io/matlab/matlab.h"

#include "core/memory.h"
#include "io/arrays/raw.h"
#include "io/arrays/stored.h"
#include "io/file.h"
#include "io/packed/unpack.h"

#include <endian.h>
#include <errno.h>
#include <matio.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEADER_BYTES = 128, TAG_BYTES = 8, PATH_BYTES = sizeof(rg_source){0}.path };

/* matio reports most failures only to its log, and goes on with zeros. */
static _Thread_local char complaint[200];

static void keep_complaint(int level, char *message) { // NOLINT(readability-non-const-parameter)
    if (level <= (MATIO_LOG_LEVEL_CRITICAL) && !*complaint)
        (void)snprintf(complaint, sizeof complaint, "%s", message);
}

static rg_status check_matio(bool succeeded) {
    if (succeeded && !*complaint)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "the MATLAB file is damaged, or too large for memory: %s",
                   *complaint ? complaint : "matio gives no cause");
}

static rg_status check_compressed(const char *file, int64_t position) {
    rg_layer *stream = NULL;
    rg_status status = rg_layer_open(file, &stream);
    if (status == RG_OK && lseek(stream->file, position, SEEK_SET) < 0)
        status = rg_fail(RG_IO_FAILED, "cannot read the file: %s", strerror(errno));
    if (status == RG_OK && (status = rg_layer_push_inflater(&stream)) == RG_OK)
        status = rg_layer_finish(stream);
    rg_layer_close(stream);
    return status == RG_BAD_INPUT
               ? rg_fail(status,
                         "a variable of the MATLAB file is damaged; copy or download it again")
               : status;
}

/* Steps through the variables' tags, since matio notices neither a missing end nor a bad checksum.
 */
static rg_status check_intact(const char *name, rg_layer *file) {
    RG_TRY(rg_layer_look(file));
    const bool big_endian = file->head[HEADER_BYTES - 2] == 'M';
    int64_t position = HEADER_BYTES;
    for (int count = 0; position + TAG_BYTES <= file->file_bytes; count++) {
        uint32_t tag[2];
        if (count == RG_MOST_MEMBERS)
            return rg_fail(RG_BAD_INPUT, "the file is over the limit of %d variables", count);
        RG_TRY(rg_read_at(file->file, tag, TAG_BYTES, position));
        int64_t start = position + TAG_BYTES;
        position = start + (big_endian ? be32toh(tag[1]) : le32toh(tag[1]));
        if (position <= file->file_bytes &&
            (big_endian ? be32toh(tag[0]) : le32toh(tag[0])) == MAT_T_COMPRESSED)
            RG_TRY(check_compressed(name, start));
    }
    if (position == file->file_bytes)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "the MATLAB file is truncated; copy or download it again");
}

static rg_status open_file(const char *name, mat_t **file) {
    rg_layer *stream = NULL;
    rg_status status = rg_layer_open(name, &stream);
    if (status == RG_OK)
        status = check_intact(name, stream);
    rg_layer_close(stream);
    RG_TRY(status);
    *complaint = '\0';
    Mat_LogInitFunc("rowgemm", keep_complaint);
    *file = Mat_Open(name, MAT_ACC_RDONLY);
    return check_matio(*file);
}

static bool is_struct(const matvar_t *variable) {
    return variable && variable->class_type == MAT_C_STRUCT && variable->rank == 2 &&
           variable->dims && variable->dims[0] == 1 && variable->dims[1] == 1;
}

static bool is_matrix(const matvar_t *variable) {
    return variable && variable->rank == 2 && variable->dims &&
           variable->class_type >= MAT_C_SPARSE && variable->class_type <= MAT_C_UINT64;
}

typedef struct search {
    rg_contents *contents;
    int sparse_count, last_sparse;
    char path[PATH_BYTES];
} search;

/* Lists the matrices in a variable, whose path follows the first `length` bytes of found->path. */
static rg_status list_variable(matvar_t *variable, const char *name, size_t length, search *found) {
    if (!variable || !name || !*name || length + strlen(name) + 2 > PATH_BYTES)
        return RG_OK;
    length += (size_t)sprintf(found->path + length, "/%s", name);
    if (is_matrix(variable) && variable->class_type == MAT_C_SPARSE) {
        found->sparse_count++;
        found->last_sparse = found->contents->count;
    }
    if (is_matrix(variable))
        return rg_contents_add(found->contents, found->path);
    char *const *fields = is_struct(variable) ? Mat_VarGetStructFieldnames(variable) : NULL;
    for (unsigned i = 0; fields && variable->data && i < Mat_VarGetNumberOfFields(variable); i++)
        RG_TRY(
            list_variable(Mat_VarGetStructFieldByIndex(variable, i, 0), fields[i], length, found));
    return RG_OK;
}

static rg_status find(mat_t *file, const char *wanted, rg_contents *contents) {
    search found = {.contents = contents};
    for (matvar_t *variable = NULL; (variable = Mat_VarReadNextInfo(file));) {
        rg_status status = list_variable(variable, variable->name, 0, &found);
        Mat_VarFree(variable);
        RG_TRY(status);
    }
    RG_TRY(check_matio(true));
    if (contents->count == 0)
        return rg_fail(RG_BAD_INPUT, "the MATLAB file holds no matrix, outside cell arrays");
    const char *sought = wanted ? wanted + strspn(wanted, "/") : "Problem/A";
    for (int i = 0; i < contents->count; i++)
        if (strcmp(contents->paths[i] + 1, sought) == 0)
            return rg_contents_choose(contents, sought);
    if (wanted)
        return rg_contents_refuse(contents, wanted);
    if (found.sparse_count == 1 || contents->count == 1)
        return rg_contents_choose(contents, contents->paths[found.last_sparse]);
    return RG_OK;
}

rg_status rg_matlab_contents(const char *file, const char *wanted, rg_contents *contents) {
    mat_t *opened = NULL;
    rg_status status = open_file(file, &opened);
    if (status == RG_OK)
        status = find(opened, wanted, contents);
    if (opened)
        Mat_Close(opened);
    return status;
}

/* The part of a dense variable that is in memory, if it is not read whole. matio inflates all that
 * comes before a slab, so there are only a few. */
enum { LEAST_SLAB_ITEMS = 1 << 20, MOST_SLABS = 16 };
typedef struct slab {
    int64_t first, count, capacity;
    mat_complex_split_t items;
} slab;

typedef struct reader {
    mat_t *file;
    matvar_t *variable;
    slab slab;
    rg_raw offsets, rows, parts[2];
    rg_array real, imaginary;
    rg_stored_matrix layout;
} reader;

/* MATLAB keeps the real and the imaginary parts apart. */
static rg_status read_complex(const rg_array *array, int64_t first, int64_t count,
                              size_t index_bytes, void *items) {
    enum { STEP = 1024 };
    const reader *self = array->source;
    const size_t bytes = rg_type_bytes(self->real.type);
    double parts[2][STEP];
    (void)index_bytes;
    for (int64_t done = 0; done < count; done += STEP) {
        int64_t step = rg_least(STEP, count - done);
        RG_TRY(rg_array_items(&self->real, first + done, step, parts[0]));
        RG_TRY(rg_array_items(&self->imaginary, first + done, step, parts[1]));
        for (int64_t i = 0; i < 2 * step; i++)
            rg_copy_item(items, 2 * done + i, parts[i % 2], i / 2, bytes);
    }
    return RG_OK;
}

static rg_array in_memory(rg_raw *raw, enum matio_types type, const void *items, const char *name,
                          int64_t length) {
    bool real = type == MAT_T_SINGLE || type == MAT_T_DOUBLE;
    bool has_sign =
        type == MAT_T_INT8 || type == MAT_T_INT16 || type == MAT_T_INT32 || type == MAT_T_INT64;
    *raw = (rg_raw){real       ? RG_REAL
                    : has_sign ? RG_SIGNED
                               : RG_UNSIGNED,
                    (int)Mat_SizeOf(type), RG_NATIVE_BIG_ENDIAN, rg_fetch_from_memory,
                    .memory = items};
    return rg_raw_array(raw, name, items && raw->width > 0 ? length : 0);
}

/* Doubles that are small whole numbers may be stored as integers. */
static void describe_values(reader *self, const matvar_t *matrix, const void *data, int64_t count) {
    const mat_complex_split_t *split = matrix->isComplex ? data : NULL;
    rg_array *values = &self->layout.values;
    self->real =
        in_memory(&self->parts[0], matrix->data_type, split ? split->Re : data, "data", count);
    bool doubles = matrix->class_type == MAT_C_SPARSE || (split && self->real.type != RG_F32);
    if (doubles && !(matrix->isLogical && self->parts[0].kind != RG_REAL))
        self->real.type = RG_F64;
    *values = self->real;
    values->boolean = matrix->isLogical;
    if (!split)
        return;
    self->imaginary = in_memory(&self->parts[1], matrix->data_type, split->Im, "data", count);
    self->imaginary.type = self->real.type;
    values->length = rg_least(values->length, self->imaginary.length);
    values->type = self->real.type == RG_F32 ? RG_C64 : RG_C128;
    values->read = read_complex;
    values->source = self;
}

/* raw->memory is the reader. These arrays have one thread. */
static rg_status fetch_from_slab(rg_raw *raw, int64_t offset, int64_t bytes, void *to) {
    reader *self = (reader *)raw->memory;
    slab *held = &self->slab;
    int64_t first = offset / raw->width;
    if (first < held->first || first + bytes / raw->width > held->first + held->count) {
        int64_t count = rg_least(held->capacity, self->real.length - first);
        void *into = self->variable->isComplex ? &held->items : held->items.Re;
        held->count = 0;
        RG_TRY(check_matio(Mat_VarReadDataLinear(self->file, self->variable, into, (int)first, 1,
                                                 (int)count) == 0));
        held->first = first;
        held->count = count;
    }
    void *items = raw == self->parts ? held->items.Re : held->items.Im;
    memcpy(to, rg_item(items, first - held->first, (size_t)raw->width), (size_t)bytes);
    return RG_OK;
}

/* Of a variable whose values have not been read. Slabs come in the type of its class. */
static rg_status describe_slabs(reader *self, int64_t count) {
    static const enum matio_types types[] = {
        [MAT_C_DOUBLE] = MAT_T_DOUBLE, [MAT_C_SINGLE] = MAT_T_SINGLE, [MAT_C_INT8] = MAT_T_INT8,
        [MAT_C_UINT8] = MAT_T_UINT8,   [MAT_C_INT16] = MAT_T_INT16,   [MAT_C_UINT16] = MAT_T_UINT16,
        [MAT_C_INT32] = MAT_T_INT32,   [MAT_C_UINT32] = MAT_T_UINT32, [MAT_C_INT64] = MAT_T_INT64,
        [MAT_C_UINT64] = MAT_T_UINT64};
    matvar_t typed = *self->variable;
    slab *held = &self->slab;
    typed.data_type = types[typed.class_type];
    held->capacity = rg_most(LEAST_SLAB_ITEMS, count / MOST_SLABS);
    RG_TRY(rg_host_alloc_zeroed(held->capacity, sizeof(double), &held->items.Re, "a slab"));
    if (typed.isComplex)
        RG_TRY(rg_host_alloc_zeroed(held->capacity, sizeof(double), &held->items.Im, "a slab"));
    describe_values(self, &typed, &held->items, count);
    for (int i = 0; i < 2; i++) {
        self->parts[i].fetch = fetch_from_slab;
        self->parts[i].memory = (const char *)self;
    }
    return RG_OK;
}

static bool is_large_and_dense(const matvar_t *variable) {
    if (!is_matrix(variable) || variable->class_type == MAT_C_SPARSE)
        return false;
    double count = (double)variable->dims[0] * (double)variable->dims[1];
    return count > LEAST_SLAB_ITEMS && count <= INT32_MAX;
}

static rg_status describe(reader *self, const matvar_t *matrix) {
    rg_stored_matrix *layout = &self->layout;
    RG_TRY(check_matio(is_matrix(matrix) && matrix->dims[0] <= UINT32_MAX &&
                       matrix->dims[1] <= UINT32_MAX));
    bool dense = matrix->class_type != MAT_C_SPARSE;
    *layout = (rg_stored_matrix){
        .shape = {.rows = (int64_t)matrix->dims[0], .cols = (int64_t)matrix->dims[1]},
        .storage = dense ? RG_DENSE : RG_COMPRESSED,
        .by_column = true,
        .padded = !dense,
        .stored = -1};
    (void)snprintf(layout->format, sizeof layout->format, "MATLAB 5 %s",
                   dense ? "dense" : "sparse");
    const mat_sparse_t *sparse = matrix->data;
    if (matrix == self->variable && !matrix->data && is_large_and_dense(matrix)) {
        RG_TRY(describe_slabs(self, layout->shape.rows * layout->shape.cols));
    } else if (dense) {
        describe_values(self, matrix, matrix->data,
                        (int64_t)matrix->nbytes /
                            rg_most((int64_t)Mat_SizeOf(matrix->data_type), 1));
    } else if (!sparse) {
        return check_matio(false);
    } else {
        layout->pointers = in_memory(&self->offsets, MAT_T_UINT32, sparse->jc, "jc", sparse->njc);
        layout->minors = in_memory(&self->rows, MAT_T_UINT32, sparse->ir, "ir", sparse->nir);
        describe_values(self, matrix, sparse->data, sparse->ndata);
    }
    return rg_stored_check(layout);
}

static rg_status load(reader *self, const char *file, const char *wanted, bool streams,
                      char *path) {
    rg_contents contents = {0};
    rg_status status = RG_OK;
    RG_CHECK(open_file(file, &self->file));
    RG_CHECK(find(self->file, wanted, &contents));
    RG_CHECK(contents.chosen ? RG_OK : rg_contents_refuse(&contents, NULL));
    (void)snprintf(path, PATH_BYTES, "%s", contents.chosen);
    char *rest = contents.chosen + 1;
    const char *name = strsep(&rest, "/");
    self->variable = streams ? Mat_VarReadInfo(self->file, name) : NULL;
    if (!is_large_and_dense(self->variable)) {
        Mat_VarFree(self->variable);
        self->variable = Mat_VarRead(self->file, name);
    }
    matvar_t *matrix = self->variable;
    while (rest && is_struct(matrix))
        matrix = Mat_VarGetStructFieldByName(matrix, strsep(&rest, "/"), 0);
    status = describe(self, matrix);
done:
    rg_contents_release(&contents);
    return status;
}

rg_status rg_matlab_read(rg_team *team, const char *file, const char *wanted,
                         const rg_read_options *options, rg_matrix *matrix) {
    reader self = {0};
    char *path = options->source->path;
    rg_status status =
        team->rank == 0 ? load(&self, file, wanted, options->skip_zeros, path) : RG_OK;
    status = rg_team_share(team, status, path, PATH_BYTES);
    if (status == RG_OK)
        status = rg_stored_read_alone(team, RG_OK, &self.layout, options, matrix);
    free(self.slab.items.Re);
    free(self.slab.items.Im);
    Mat_VarFree(self.variable);
    if (self.file)
        Mat_Close(self.file);
    return status;
}

void rg_matio_version(int version[3]) {
    Mat_GetLibraryVersion(&version[0], &version[1], &version[2]);
}

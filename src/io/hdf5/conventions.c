/* The ways in which programs store a matrix in HDF5, other than Binsparse. */
#include "io/hdf5/layout.h"
#include "io/hdf5/names.h"
#include "io/hdf5/storage.h"

#include <stdio.h>

/* In the tables, "@name" is an attribute of the matrix, and "/@name" one of the file. Other names
 * are paths from the matrix, and may start with "/" or "../". "a|b" is the first that exists. */
typedef struct convention {
    const char *name;
    const char *marks[3];  /* what must exist */
    const char *path;      /* that the matrix must have; NULL for any */
    const char *axis;      /* "csr", "csc", an attribute that says which, or NULL to infer it */
    const char *shape[2];  /* both sizes, or each; "" if the offsets give it */
    const char *arrays[3]; /* offsets, indices and values; NULL for SciPy's names */
    bool padded, skip_zeros;
    const char *names[2]; /* of the rows and the columns, unless names.c knows them */
} convention;

// clang-format off
static const convention sparse[] = {
    {"MATLAB 7.3", {"@MATLAB_sparse"}, .axis = "csc", .shape = {"@MATLAB_sparse", ""},
     .arrays = {"jc", "ir", "data"}, .padded = true},
    {"Octave", {"value/cidx"}, .axis = "csc", .shape = {"value/nr", "value/nc"},
     .arrays = {"value/cidx", "value/ridx", "value/data"}, .padded = true},
    {"AnnData", {"indptr|indices", "indptr|@shape", "@encoding-type"},
     .axis = "@encoding-type", .shape = {"shape"}},
    {"h5sparse", {"@h5sparse_format"}, .axis = "@h5sparse_format", .shape = {"h5sparse_shape"}},
    {"h5io", {"indptr", "shape/idx_0"}, .axis = "@TITLE", .shape = {"shape/idx_0", "shape/idx_1"}},
    {"BIOM", {"indptr", "/@shape"}, "/observation/matrix", "csr", {"/@shape"},
     .names = {"/observation/ids", "/sample/ids"}},
    {"BIOM", {"indptr", "/@shape"}, "/sample/matrix", "csc", {"/@shape"},
     .names = {"/observation/ids", "/sample/ids"}},
    {"h5Seurat graph", {"indptr", "@dims"}, "/graphs/", "csc", {"@dims"},
     .names = {"/cell.names", "/cell.names"}},
    {"h5Seurat", {"indptr", "@dims"}, .axis = "csc", .shape = {"@dims"},
     .names = {"../features", "/cell.names"}},
    {"SciPy", {"indptr", "@format"}, .axis = "@format", .shape = {"shape"}},
    {"10x", {"indptr", "barcodes"}, .shape = {"shape"}},
    {"SciPy", {"indptr"}, .shape = {"shape"}},
    {"SciPy", {"indices", "data", "@shape|shape"}, .shape = {"shape"}},
    {0},
};

static const convention dense[] = {
    {"MATLAB 7.3", {"@MATLAB_class"}, .axis = "csc"},
    {"Octave", {"../@OCTAVE_NEW_FORMAT"}, .axis = "csc"},
    {"h5Seurat scaled", {"/cell.names", "../scaled.features"}, "/scale.data", "csc",
     .names = {"../scaled.features", "/cell.names"}},
    {"h5Seurat", {"/cell.names", "../features"}, "/assays/", "csc",
     .names = {"../features", "/cell.names"}},
    {"loom", {"/row_attrs", "/col_attrs"}, "/matrix|/layers/", "csr", .skip_zeros = true,
     .names = {"/row_attrs/Accession|/row_attrs/Gene|/row_attrs/var_names|/row_attrs/gene_names",
               "/col_attrs/CellID|/col_attrs/obs_names|/col_attrs/cell_names"}},
    {"HDF5", .axis = "csr"},
    {0},
};
// clang-format on

/* A name of the tables, made whole. */
typedef struct item {
    char path[2 * RG_H5_PATH_BYTES];
    const char *attribute; /* in `path`, after its end; NULL if the item is the object itself */
} item;

static void resolve(const char *matrix, const char *name, int length, item *found) {
    int base = *name == '/' ? 0 : (int)strlen(matrix);
    if (strncmp(name, "../", 3) == 0) {
        base = (int)(strrchr(matrix, '/') - matrix);
        name += 3, length -= 3;
    }
    (void)snprintf(found->path, sizeof found->path, "%.*s/%.*s", base, matrix, length, name);
    char *mark = memchr(name, '@', (size_t)length) ? strrchr(found->path, '@') : NULL;
    found->attribute = mark ? mark + 1 : NULL;
    if (mark)
        *mark = '\0';
}

static bool find(hid_t file, const char *matrix, const char *names, item *found) {
    for (const char *name = names; *name; name += *name == '|') {
        int length = (int)strcspn(name, "|");
        resolve(matrix, name, length, found);
        if (found->attribute
                ? H5Aexists_by_name(file, found->path, found->attribute, H5P_DEFAULT) > 0
                : rg_h5_has(file, found->path))
            return true;
        name += length;
    }
    return false;
}

static bool has_part(const char *path, const char *parts) {
    for (const char *part = parts; *part; part += *part == '|') {
        size_t length = strcspn(part, "|");
        if (memmem(path, strlen(path), part, length))
            return true;
        part += length;
    }
    return false;
}

/* `path` is that of `object` in its own file, to which an external link may have led. */
static const convention *recognise(const convention *table, hid_t object, char *path) {
    item found;
    if (H5Iget_name(object, path, RG_H5_PATH_BYTES) <= 0)
        return NULL;
    const char *own = H5Iget_type(object) == H5I_GROUP ? "." : path;
    for (const convention *row = table; row->name; row++) {
        bool fits = !row->path || has_part(path, row->path);
        for (int m = 0; m < 3 && fits && row->marks[m]; m++)
            fits = find(object, own, row->marks[m], &found);
        if (fits)
            return row;
    }
    return NULL;
}

bool rg_h5_follows_convention(hid_t group) {
    char path[RG_H5_PATH_BYTES];
    return recognise(sparse, group, path);
}

static rg_status read_sizes(hid_t group, const char *name, int count, int64_t *sizes) {
    bool of_file = strncmp(name, "/@", 2) == 0;
    hid_t holder = H5Oopen(group, of_file ? "/" : ".", H5P_DEFAULT);
    rg_status status = rg_h5_sizes(holder, name + strspn(name, "/@"), count, sizes);
    rg_h5_close(holder);
    return status;
}

static rg_status read_shape(hid_t group, const convention *row, rg_stored_matrix *layout) {
    int64_t sizes[2] = {0, layout->pointers.length - 1};
    RG_TRY(read_sizes(group, row->shape[0], row->shape[1] ? 1 : 2, sizes));
    if (row->shape[1] && *row->shape[1])
        RG_TRY(read_sizes(group, row->shape[1], 1, sizes + 1));
    if (sizes[1] < 0)
        return rg_fail(RG_BAD_INPUT, "%s is missing or empty", layout->pointers.name);
    layout->shape = (rg_shape){.rows = sizes[0], .cols = sizes[1]};
    return RG_OK;
}

/* 10x does not say that it stores columns, and people save rows under the same names, even in a
 * group called /matrix and beside a list of genes. Only the barcodes tell them apart. */
static rg_status infer_axis(const char *path, rg_stored_matrix *layout, const char **name) {
    const rg_shape *shape = &layout->shape;
    if (shape->rows == shape->cols && strcmp(*name, "10x") != 0)
        return rg_fail(
            RG_BAD_INPUT,
            "nothing says whether this square matrix is stored by rows or by columns; "
            "give the group the attribute \"encoding-type\", with the value "
            "\"csr_matrix\" for rows or \"csc_matrix\" for columns, as in "
            "h5py.File(FILE, \"a\")[\"%.200s\"].attrs[\"encoding-type\"] = \"csr_matrix\"",
            path);
    layout->by_column = shape->rows == shape->cols || layout->pointers.length - 1 != shape->rows;
    if (!layout->by_column)
        *name = "SciPy";
    return RG_OK;
}

static rg_status read_axis(hid_t group, const char *axis, rg_stored_matrix *layout) {
    static const char *const axes[] = {"csr",       "csc",       "csr_matrix", "csc_matrix",
                                       "csr_array", "csc_array", NULL};
    int which = strcmp(axis, "csc") == 0;
    if (*axis == '@')
        RG_TRY(rg_h5_text_among(group, axis + 1, axes, &which));
    layout->by_column = which % 2 == 1;
    return which >= 0
               ? RG_OK
               : rg_fail(RG_BAD_INPUT, "the attribute \"%s\" names neither CSR nor CSC", axis + 1);
}

rg_status rg_h5_describe_sparse(hid_t group, rg_stored_matrix *layout) {
    static const char *const scipy[] = {"indptr", "indices", "data"};
    char path[RG_H5_PATH_BYTES];
    const convention *row = recognise(sparse, group, path);
    if (!row)
        return rg_fail(RG_BAD_INPUT, "the group is not a matrix");
    const char *const *arrays = row->arrays[0] ? row->arrays : scipy, *name = row->name;
    int logical = -1;
    RG_TRY(rg_h5_text_among(group, "MATLAB_class", (const char *[]){"logical", NULL}, &logical));
    RG_TRY(rg_h5_indices_open(group, arrays[0], &layout->pointers));
    RG_TRY(rg_h5_indices_open(group, arrays[1], &layout->minors));
    RG_TRY(rg_h5_array_open(group, arrays[2], &layout->values));
    RG_TRY(read_shape(group, row, layout));
    RG_TRY(row->axis ? read_axis(group, row->axis, layout) : infer_axis(path, layout, &name));
    layout->padded = row->padded;
    layout->boolean = logical == 0;
    (void)snprintf(layout->format, sizeof layout->format, "%s %s", name,
                   row->padded         ? "sparse"
                   : layout->by_column ? "CSC"
                                       : "CSR");
    return RG_OK;
}

rg_status rg_h5_describe_dense(rg_stored_matrix *layout) {
    char path[RG_H5_PATH_BYTES];
    const convention *row = recognise(dense, layout->values.dataset, path);
    if (!row)
        return rg_h5_fail(RG_BAD_INPUT, "HDF5 cannot name the dataset");
    layout->skip_zeros = row->skip_zeros;
    (void)snprintf(layout->format, sizeof layout->format, "%s dense", row->name);
    return read_axis(layout->values.dataset, row->axis, layout);
}

rg_status rg_h5_read_convention_names(rg_team *team, hid_t file, const char *path,
                                      const rg_stored_matrix *layout, rg_axes *axes) {
    char own[RG_H5_PATH_BYTES];
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    const convention *row = recognise(layout->storage >= RG_DENSE ? dense : sparse, object, own);
    rg_status status = RG_OK;
    item list;
    for (int a = 0; a < 2 && status == RG_OK && row && row->names[a]; a++)
        if (find(object, own, row->names[a], &list))
            status = rg_h5_read_names(team, object, list.path,
                                      a ? layout->shape.cols : layout->shape.rows,
                                      a ? &axes->cols : &axes->rows);
    rg_h5_close(object);
    return status;
}

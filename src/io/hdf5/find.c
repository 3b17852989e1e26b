/* Lists the matrices in an HDF5 file, and chooses the one that a name means. */
#include "io/hdf5/hdf5.h"
#include "io/hdf5/layout.h"

#include <stdio.h>

/* What HDF5 cannot open stays a candidate, or another matrix would be read in its place. */
typedef enum object_kind { NO_MATRIX, UNREADABLE, DENSE, SPARSE } object_kind;

/* Opening an object takes time in proportion to its depth. */
enum { MOST_DEPTH = 32, MOST_LINKS = 20000 };

typedef struct search {
    rg_contents *contents;
    int sparse_count;
    const char *last_sparse;
    int links;
    rg_status status;
} search;

static object_kind kind_of(hid_t file, const char *path) {
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0)
        return rg_h5_has(file, path) ? UNREADABLE : NO_MATRIX;
    H5I_type_t type = H5Iget_type(object);
    bool sparse = type == H5I_GROUP && rg_h5_is_sparse(object);
    rg_h5_close(object);
    return sparse ? SPARSE : type == H5I_DATASET && rg_h5_is_dense(file, path) ? DENSE : NO_MATRIX;
}

static rg_status consider(hid_t file, const char *path, search *found) {
    rg_contents *contents = found->contents;
    object_kind kind = kind_of(file, path);
    /* MATLAB keeps the contents of cells, and much else, under #refs# and #subsystem#. */
    if (kind == NO_MATRIX || (kind != SPARSE && *path == '#'))
        return RG_OK;
    RG_TRY(rg_contents_add(contents, path));
    if (kind == SPARSE) {
        found->sparse_count++;
        found->last_sparse = contents->paths[contents->count - 1];
    }
    return RG_OK;
}

static herr_t visit(hid_t file, const char *path, const H5L_info_t *link, void *data) {
    search *found = data;
    if (link->type == H5L_TYPE_HARD)
        found->status = consider(file, path, found);
    return found->status != RG_OK;
}

static herr_t measure(hid_t file, const char *path, const H5L_info_t *link, void *data) {
    (void)file, (void)link;
    search *found = data;
    int depth = 1;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    if (depth > MOST_DEPTH)
        found->status =
            rg_fail(RG_BAD_INPUT, "groups are nested over the limit of %d deep", MOST_DEPTH);
    else if (++found->links > MOST_LINKS)
        found->status =
            rg_fail(RG_BAD_INPUT, "the file is over the limit of %d objects", MOST_LINKS);
    else if (strlen(path) + 1 >= RG_H5_PATH_BYTES)
        found->status =
            rg_fail(RG_BAD_INPUT, "a path is over the limit of %d bytes", RG_H5_PATH_BYTES - 1);
    return found->status != RG_OK;
}

/* HDF5 enters each group once and follows no soft or external link, so circles do no harm. */
static rg_status walk(hid_t file, H5L_iterate_t step, search *found) {
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, step, found) < 0)
        return rg_h5_fail(RG_BAD_INPUT, "HDF5 cannot list the file, which may be damaged");
    return found->status;
}

/* A file that is too large to search lists only the matrix that is `chosen` already. */
static rg_status list_matrices(hid_t file, const char *wanted, const char *chosen, search *found) {
    rg_status status = walk(file, measure, found);
    if (found->status == RG_OK) {
        RG_TRY(status);
        RG_TRY(consider(file, "/", found));
        return walk(file, visit, found);
    }
    if (chosen)
        return consider(file, chosen, found);
    if (wanted)
        return rg_fail(status, "there is no matrix at %.200s, and none is looked for, as %s",
                       wanted, rg_message());
    return rg_fail(status, "%s for a search; name the matrix as FILE:/path", rg_message());
}

/* Where AnnData keeps what is derived from its matrix, such as neighbour graphs and embeddings. */
static bool is_annotation(const char *path) {
    return strstr(path, "/obsp/") || strstr(path, "/varp/") || strstr(path, "/obsm/") ||
           strstr(path, "/varm/") || strstr(path, "/uns/");
}

static int count_annotations(const rg_contents *contents) {
    int count = 0;
    for (int i = 0; i < contents->count; i++)
        count += is_annotation(contents->paths[i]);
    return count;
}

/* The only sparse matrix, or else the only one. An annotation never stands in for AnnData's X, and
 * a layer or the raw matrix does only if it has no rival. */
static const char *only_path(const search *found) {
    const rg_contents *contents = found->contents;
    const char *path = found->sparse_count == 1 ? found->last_sparse
                       : contents->count == 1   ? contents->paths[0]
                                                : NULL;
    if (!path || is_annotation(path))
        return NULL;
    bool stand_in = strstr(path, "/layers/") || strstr(path, "/raw/X") || strstr(path, "/raw.X");
    return stand_in && contents->count - count_annotations(contents) > 1 ? NULL : path;
}

static const char *conventional_path(hid_t file) {
    static const char *const paths[] = {"/", "/X", "/matrix", "/Problem/A", "/observation/matrix"};
    /* To MATLAB, X and matrix are names like any other, and X is often a dense solution. */
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        object_kind kind = kind_of(file, paths[i]);
        bool variable = (i == 1 || i == 2) && kind == DENSE &&
                        H5Aexists_by_name(file, paths[i], "MATLAB_class", H5P_DEFAULT) > 0;
        if (kind != NO_MATRIX && !variable)
            return paths[i];
    }
    return NULL;
}

static rg_status refuse_with_list(const char *problem, const rg_contents *contents) {
    if (contents->count == 0)
        return rg_fail(RG_BAD_INPUT,
                       "%s; the file has no group with a \"binsparse\" attribute, none in the "
                       "layout of AnnData, h5sparse, 10x, h5Seurat, BIOM, h5io, Octave or MATLAB "
                       "7.3, and no 2-D dataset",
                       problem);
    return rg_contents_refuse_with(contents, problem);
}

rg_status rg_h5_refuse_choice(const rg_contents *contents) {
    return refuse_with_list(
        count_annotations(contents) > 0
            ? "the file has no matrix /X, and it is not clear which other is meant"
            : "the file holds several matrices",
        contents);
}

rg_status rg_h5_find(hid_t file, const char *wanted, bool quick, rg_contents *contents) {
    const char *chosen = !wanted                              ? conventional_path(file)
                         : kind_of(file, wanted) != NO_MATRIX ? wanted
                                                              : NULL;
    search found = {.contents = contents};
    if (!chosen || !quick)
        RG_TRY(list_matrices(file, wanted, chosen, &found));
    if (wanted && !chosen) {
        char problem[256];
        (void)snprintf(problem, sizeof problem, "there is no matrix at %.200s", wanted);
        return refuse_with_list(problem, contents);
    }
    if (!chosen && contents->count == 0)
        return refuse_with_list("no matrix was found", contents);
    if (!chosen)
        chosen = only_path(&found);
    return chosen ? rg_contents_choose(contents, chosen) : RG_OK;
}

rg_status rg_h5_contents(const char *name, const char *path, rg_contents *contents) {
    rg_h5_printer printer = rg_h5_silence();
    rg_stored_matrix layout = {.format = "HDF5"};
    hid_t file = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_h5_open(name, &file));
    RG_CHECK(rg_h5_find(file, path, false, contents));
    if (contents->chosen &&
        (status = rg_h5_layout_open(file, contents->chosen, NULL, &layout)) != RG_OK)
        rg_h5_locate(status, contents->chosen);
    (void)snprintf(contents->format, sizeof contents->format, "%s", layout.format);
done:
    rg_h5_layout_close(&layout);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}

rg_status rg_h5_locate(rg_status status, const char *path) {
    if (status == RG_OK || strcmp(path, "/") == 0)
        return status;
    return rg_fail(status, "%s: %s", path, rg_message());
}

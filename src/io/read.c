/* Picks the reader for a matrix name. */
#include "io/read.h"

#include "dist/comm/blame.h"
#include "dist/matrix/row_block.h"
#include "io/bundle.h"
#include "io/edges/edges.h"
#include "io/generate/generator.h"
#include "io/hdf5/hdf5.h"
#include "io/matlab/matlab.h"
#include "io/mtx/mtx.h"
#include "io/name.h"
#include "io/numpy/numpy.h"
#include "io/petsc/petsc.h"
#include "io/sniff.h"

#include <jansson.h>
#include <stdio.h>

enum { BRIEF_READ_BYTES = 1 << 30 };

/* What a name is called until its reader knows better. */
static const char *const kind_names[] = {
    [RG_TEXT_FILE] = "Matrix Market", [RG_HDF5_FILE] = "HDF5",       [RG_MATLAB_FILE] = "MATLAB 5",
    [RG_PETSC_FILE] = "PETSc binary", [RG_NPY_FILE] = "NumPy dense", [RG_NPZ_FILE] = "SciPy .npz",
    [RG_ARCHIVE_FILE] = "archive",    [RG_FOLDER] = "10x folder"};

static rg_status identify(const rg_name *name, rg_file_kind *kind) {
    RG_TRY(rg_sniff(name->file, kind));
    if (name->path && (*kind == RG_PETSC_FILE || *kind == RG_NPY_FILE || *kind == RG_NPZ_FILE))
        return rg_fail(RG_BAD_INPUT,
                       "the file is %s, not HDF5, so it has no path \"%.200s\" inside",
                       kind_names[*kind], name->path);
    return RG_OK;
}

static void set_format(char *format, const char *text) {
    (void)snprintf(format, sizeof(rg_source){0}.format, "%s", text);
}

/* A cause may quote names from inside the file, or a library that does, so it is made text. */
static rg_status locate(rg_status status, const rg_name *name) {
    char cause[RG_MESSAGE_BYTES];
    if (status == RG_OK)
        return RG_OK;
    (void)snprintf(cause, sizeof cause, "%s", rg_message());
    json_t *utf8 = json_string(cause);
    for (unsigned char *at = (unsigned char *)cause; *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at > 0x7f && !utf8))
            *at = '?';
    json_decref(utf8);
    return rg_fail(status, "%.900s: %s", name->file, cause);
}

static rg_status generate(rg_team *team, const char *text, const rg_read_options *options,
                          rg_matrix *matrix) {
    rg_generator generator;
    RG_TRY(rg_agree_blaming(team, rg_generator_parse(text, &generator)));
    RG_TRY(rg_check_row_budget(team, generator.rows, options->budget_bytes));
    return rg_generate(team, &generator, options->threads, matrix);
}

static rg_status read_text(rg_team *team, const char *file, const char *member,
                           const rg_read_options *options, rg_watch *watch, rg_matrix *matrix) {
    rg_text_share text;
    rg_status status = rg_text_share_open(team, file, member, options->threads, watch, &text);
    bool edges =
        status == RG_OK && team->rank == 0 && rg_is_edge_list(&text, member ? member : file);
    status = rg_team_share(team, status, &edges, sizeof edges);
    if (status != RG_OK)
        return rg_text_share_finish(&text, status);
    set_format(options->source->format, edges ? "edge list" : "Matrix Market");
    return edges ? rg_edges_read(&text, options, matrix) : rg_mtx_read(&text, options, matrix);
}

static rg_status find_in_bundle(const rg_name *name, bool folder, rg_watch *watch, char *path,
                                rg_bundle *bundle) {
    rg_contents contents = {0};
    rg_status status = rg_bundle_find(name->file, folder, name->path, true, &contents, bundle);
    if (status == RG_OK)
        (void)snprintf(path, sizeof(rg_source){0}.path, "%s", contents.chosen);
    rg_contents_release(&contents);
    return status == RG_OK ? rg_watch_add(watch, bundle->matrix.file) : status;
}

static rg_status read_bundle(rg_team *team, const rg_name *name, bool folder,
                             const rg_read_options *options, rg_watch *watch, rg_matrix *matrix) {
    rg_bundle bundle;
    rg_source *source = options->source;
    rg_status status =
        team->rank == 0 ? find_in_bundle(name, folder, watch, source->path, &bundle) : RG_OK;
    status = rg_team_share(team, status, &bundle, sizeof bundle);
    if (status != RG_OK)
        return rg_watch_finish(team, status, watch);
    RG_TRY(rg_team_share(team, RG_OK, source->path, sizeof source->path));
    status = read_text(team, bundle.matrix.file, folder ? NULL : bundle.matrix.member, options,
                       watch, matrix);
    if (status != RG_OK)
        return rg_fail(status, "%s: %s", source->path + 1, rg_message());
    if (*bundle.lists[0].file)
        RG_TRY(
            rg_read_name_list(team, &bundle.lists[0], matrix->rows, watch, &options->axes->rows));
    if (*bundle.lists[1].file)
        RG_TRY(
            rg_read_name_list(team, &bundle.lists[1], matrix->cols, watch, &options->axes->cols));
    if (folder)
        set_format(source->format, kind_names[RG_FOLDER]);
    return RG_OK;
}

static rg_status read_file(rg_team *team, const rg_name *name, const rg_read_options *options,
                           rg_watch *watch, rg_matrix *matrix) {
    /* Rank 0 alone reads some files, so the others look for it now only to say whether rank 0 alone
     * lacks it. */
    rg_status status = team->rank == 0 ? rg_watch_add(watch, name->file) : RG_OK;
    int64_t missing = status != RG_OK;
    RG_TRY(rg_agree_max(team, RG_OK, &missing, 1));
    if (missing)
        return rg_agree_blaming(team, team->rank == 0 ? status : rg_watch_add(watch, name->file));
    rg_file_kind kind = RG_TEXT_FILE;
    status = team->rank == 0 ? identify(name, &kind) : RG_OK;
    if ((status = rg_team_share(team, status, &kind, sizeof kind)) != RG_OK)
        return rg_watch_finish(team, status, watch);
    const char *file = name->file;
    switch (kind) {
    case RG_HDF5_FILE:
        return rg_h5_read(team, file, name->path, options, watch, matrix);
    case RG_MATLAB_FILE:
        return rg_watch_finish(team, rg_matlab_read(team, file, name->path, options, matrix),
                               watch);
    case RG_PETSC_FILE:
        return rg_petsc_read(team, file, options, watch, matrix);
    case RG_NPY_FILE:
        return rg_npy_read(team, file, options, watch, matrix);
    case RG_NPZ_FILE:
        return rg_npz_read(team, file, options, watch, matrix);
    case RG_ARCHIVE_FILE:
    case RG_FOLDER:
        return read_bundle(team, name, kind == RG_FOLDER, options, watch, matrix);
    default:
        return read_text(team, file, name->path, options, watch, matrix);
    }
}

/* OpenMP's threads spin while they wait, so one that loses its core holds up all, and they hold up
 * the other work. A long read gains more from having every core. */
static int choose_threads(const rg_team *team, const rg_name *name,
                          const rg_read_options *options) {
    struct stat file;
    int threads = options->threads > 1 ? options->threads : 1;
    bool brief = options->shares_cores && !name->generator && stat(name->file, &file) == 0 &&
                 S_ISREG(file.st_mode) && file.st_size / team->size < BRIEF_READ_BYTES;
    return brief ? threads - threads / 4 : threads;
}

rg_status rg_read(rg_team *team, const char *text, rg_read_options options, rg_matrix *matrix) {
    rg_name name;
    *matrix = (rg_matrix){0};
    RG_TRY(rg_agree(team, rg_name_parse(text, &name)));
    rg_source unwanted;
    options.threads = choose_threads(team, &name, &options);
    options.source = options.source ? options.source : &unwanted;
    *options.source = (rg_source){0};
    set_format(options.source->format, "generator");
    rg_axes unwanted_axes = {0};
    options.axes = options.axes ? options.axes : &unwanted_axes;
    rg_watch watch = {0};
    rg_status status = name.generator ? generate(team, name.generator, &options, matrix)
                                      : read_file(team, &name, &options, &watch, matrix);
    rg_watch_release(&watch);
    rg_axes_release(status == RG_OK ? &unwanted_axes : options.axes);
    if (status != RG_OK)
        rg_matrix_release(matrix);
    return locate(status, &name);
}

/* Where the matrix of a name lies. */
typedef struct origin {
    rg_source source;
    rg_watch files;
} origin;

static rg_status find_origin(const rg_name *name, origin *found) {
    rg_file_kind kind = RG_TEXT_FILE;
    RG_TRY(rg_watch_add(&found->files, name->file));
    RG_TRY(identify(name, &kind));
    if (kind == RG_HDF5_FILE)
        return rg_h5_origin(name->file, name->path, &found->source, &found->files);
    (void)snprintf(found->source.path, sizeof found->source.path, "%s",
                   name->path ? name->path : "");
    /* The ending decides whether a text is an edge list. */
    set_format(found->source.format, rg_has_edge_list_ending(name->file) ? "edge list" : "");
    return RG_OK;
}

/* One HDF5 file, linked into two folders, may refer to other files in each. */
static bool same_origin(const origin *a, const origin *b) {
    const char *path = a->source.path, *other = b->source.path;
    return strcmp(path + (*path == '/'), other + (*other == '/')) == 0 &&
           strcmp(a->source.format, b->source.format) == 0 &&
           rg_watch_within(&a->files, &b->files) && rg_watch_within(&b->files, &a->files);
}

bool rg_names_match(const char *text, const char *other) {
    rg_name names[2];
    if (strcmp(text, other) == 0)
        return true;
    if (rg_name_parse(text, &names[0]) != RG_OK || rg_name_parse(other, &names[1]) != RG_OK ||
        names[0].generator || !rg_name_is_file(other, names[0].file) ||
        !rg_name_is_file(text, names[1].file))
        return false;
    origin a = {0}, b = {0};
    bool same = find_origin(&names[0], &a) == RG_OK && find_origin(&names[1], &b) == RG_OK &&
                same_origin(&a, &b);
    rg_watch_release(&a.files);
    rg_watch_release(&b.files);
    return same;
}

static rg_status list_file(const rg_name *name, rg_contents *contents) {
    rg_file_kind kind = RG_TEXT_FILE;
    rg_bundle bundle;
    RG_TRY(identify(name, &kind));
    bool edges = kind == RG_TEXT_FILE && rg_has_edge_list_ending(name->file);
    set_format(contents->format, edges ? "edge list" : kind_names[kind]);
    if (kind == RG_HDF5_FILE)
        return rg_h5_contents(name->file, name->path, contents);
    if (kind == RG_MATLAB_FILE)
        return rg_matlab_contents(name->file, name->path, contents);
    if (kind == RG_ARCHIVE_FILE || kind == RG_FOLDER)
        return rg_bundle_find(name->file, kind == RG_FOLDER, name->path, false, contents, &bundle);
    return RG_OK;
}

rg_status rg_contents_read(const char *text, rg_contents *contents) {
    rg_name name;
    *contents = (rg_contents){.format = "generator"};
    RG_TRY(rg_name_parse(text, &name));
    rg_status status = name.generator ? RG_OK : list_file(&name, contents);
    if (status != RG_OK)
        rg_contents_release(contents);
    return locate(status, &name);
}

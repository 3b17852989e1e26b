/* Picks the reader for a matrix name. */
#include "io/read.h"

#include "dist/comm/blame.h"
#include "dist/matrix/row_block.h"
#include "io/generate/generator.h"
#include "io/hdf5/hdf5.h"
#include "io/mtx/mtx.h"
#include "io/name.h"
#include "io/sniff.h"

#include <stdio.h>

enum { BRIEF_READ_BYTES = 1 << 30 };

static rg_status identify(const rg_name *name, bool *hdf5) {
    RG_TRY(rg_sniff(name->file, hdf5));
    if (name->path && !*hdf5)
        return rg_fail(RG_BAD_INPUT, "the file is not HDF5, so it has no path \"%.200s\" inside",
                       name->path);
    return RG_OK;
}

/* The format of a name that is not HDF5. */
static const char *plain_format(const rg_name *name) {
    return name->generator ? "generator" : "Matrix Market";
}

static rg_status locate(rg_status status, const rg_name *name) {
    return status == RG_OK ? RG_OK : rg_fail(status, "%.900s: %s", name->file, rg_message());
}

static rg_status generate(rg_team *team, const char *text, const rg_read_options *options,
                          rg_matrix *matrix) {
    rg_generator generator;
    RG_TRY(rg_agree_blaming(team, rg_generator_parse(text, &generator)));
    RG_TRY(rg_check_row_budget(team, generator.rows, options->budget_bytes));
    return rg_generate(team, &generator, options->threads, matrix);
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
    bool hdf5 = false;
    status = team->rank == 0 ? identify(name, &hdf5) : RG_OK;
    RG_TRY(rg_team_share(team, status, &hdf5, sizeof hdf5));
    return hdf5 ? rg_h5_read(team, name->file, name->path, options, watch, matrix)
                : rg_mtx_read(team, name->file, options, watch, matrix);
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
    (void)snprintf(options.source->format, sizeof options.source->format, "%s",
                   plain_format(&name));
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
    bool hdf5 = false;
    RG_TRY(rg_watch_add(&found->files, name->file));
    RG_TRY(identify(name, &hdf5));
    return hdf5 ? rg_h5_origin(name->file, name->path, &found->source, &found->files) : RG_OK;
}

/* One HDF5 file, linked into two folders, may refer to other files in each. */
static bool same_origin(const origin *a, const origin *b) {
    const char *path = a->source.path, *other = b->source.path;
    return strcmp(path + (*path == '/'), other + (*other == '/')) == 0 &&
           rg_watch_within(&a->files, &b->files) && rg_watch_within(&b->files, &a->files);
}

bool rg_names_match(const char *text, const char *other) {
    rg_name names[2];
    if (strcmp(text, other) == 0)
        return true;
    if (rg_name_parse(text, &names[0]) != RG_OK || rg_name_parse(other, &names[1]) != RG_OK ||
        names[0].generator || !rg_name_is_file(other, names[0].file))
        return false;
    origin a = {0}, b = {0};
    bool same = find_origin(&names[0], &a) == RG_OK && find_origin(&names[1], &b) == RG_OK &&
                same_origin(&a, &b);
    rg_watch_release(&a.files);
    rg_watch_release(&b.files);
    return same;
}

rg_status rg_contents_read(const char *text, rg_contents *contents) {
    rg_name name;
    bool hdf5 = false;
    *contents = (rg_contents){0};
    RG_TRY(rg_name_parse(text, &name));
    (void)snprintf(contents->format, sizeof contents->format, "%s", plain_format(&name));
    rg_status status = name.generator ? RG_OK : identify(&name, &hdf5);
    if (status == RG_OK && hdf5)
        status = rg_h5_contents(name.file, name.path, contents);
    if (status != RG_OK)
        rg_contents_release(contents);
    return locate(status, &name);
}

#include "io/bundle.h"

#include "io/edges/edges.h"
#include "io/name.h"
#include "io/packed/archive.h"
#include "io/packed/unpack.h"
#include "io/text/ascii.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* NAME/NAME.mtx, beside which the SuiteSparse collection keeps right-hand sides and the like. */
static bool is_conventional(const char *member) {
    const char *base = base_name(member);
    size_t length = (size_t)(base - member - 1);
    return base > member && strncmp(base, member, length) == 0 &&
           strcmp(base + length, ".mtx") == 0;
}

/* How surely a member is a matrix; 0 if it is not one. */
static int likelihood(const char *member) {
    const char *base = base_name(member);
    if (*base == '.' || rg_starts_with(base, "readme") || rg_starts_with(base, "license"))
        return 0;
    if (rg_ends_packed_with(base, ".mtx") || rg_ends_packed_with(base, ".mm"))
        return 3;
    return rg_has_edge_list_ending(base) ? 2 : 1;
}

static rg_status add_member(rg_names *members, const char *member) {
    if (members->count == RG_MOST_MEMBERS)
        return rg_fail(RG_BAD_INPUT, "it is over the limit of %d files; name the matrix itself%s",
                       RG_MOST_MEMBERS, ", after unpacking any archive");
    return strlen(member) + 1 < sizeof(rg_text_place){0}.member
               ? rg_names_add(members, member, SIZE_MAX)
               : RG_OK;
}

static rg_status list_archive(const char *file, const char *wanted, bool quick, rg_names *members) {
    rg_layer *archive = NULL;
    const char *member = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_unpack(file, NULL, &archive));
    for (bool more = archive->is_archive; more;) {
        RG_CHECK(rg_archive_next(archive, &member));
        RG_CHECK(member ? add_member(members, member) : RG_OK);
        more = member && !(quick && !rg_ends_packed_with(member, "matrix.mtx") &&
                           (wanted ? strcmp(member, wanted) == 0 : is_conventional(member)));
    }
done:
    rg_layer_close(archive);
    return status;
}

static rg_status list_folder(const char *path, rg_names *members) {
    DIR *folder = opendir(path);
    if (!folder)
        return rg_fail(RG_BAD_INPUT, "cannot open the folder: %s", strerror(errno));
    rg_status status = RG_OK;
    for (const struct dirent *entry = NULL; status == RG_OK && (entry = readdir(folder));)
        status = add_member(members, entry->d_name);
    closedir(folder);
    return status;
}

/* The member that is the first `length` bytes of `prefix` and then `base`, perhaps compressed. */
static const char *find_member(const rg_names *members, const char *prefix, size_t length,
                               const char *base) {
    const char *found = NULL;
    for (int64_t i = 0; i < members->count; i++) {
        const char *member = rg_name_at(members, i);
        if (strncmp(member, prefix, length) == 0 && rg_starts_with(member + length, base) &&
            rg_ends_packed_with(member, base) && (!found || strcmp(member, found) < 0))
            found = member;
    }
    return found;
}

static rg_status refuse_zarr(const rg_names *members) {
    static const char *const marks[] = {".zgroup", ".zarray", "zarr.json"};
    for (int64_t i = 0; i < members->count; i++)
        for (size_t k = 0; k < sizeof marks / sizeof *marks; k++)
            if (strcmp(base_name(rg_name_at(members, i)), marks[k]) == 0)
                return rg_fail(
                    RG_BAD_INPUT,
                    "this is a Zarr store, which is not read; if it is AnnData, convert it "
                    "with anndata.read_zarr(PATH).write_h5ad(\"A.h5ad\")");
    return RG_OK;
}

/* Lists the likeliest members. Of a folder only 10x's matrix counts, and that once if it lies
 * beside its compressed form. */
static rg_status list_matrices(const rg_names *members, bool folder, rg_contents *contents) {
    int best = 1;
    for (int64_t i = 0; i < members->count; i++)
        best = (int)rg_most(best, likelihood(rg_name_at(members, i)));
    for (int64_t i = 0; i < members->count; i++) {
        const char *member = rg_name_at(members, i), *tenx = strstr(member, "matrix.mtx");
        if (likelihood(member) == best &&
            (tenx ? member == find_member(members, member, (size_t)(tenx - member), "matrix.mtx")
                  : !folder))
            RG_TRY(rg_contents_add(contents, member));
    }
    return RG_OK;
}

static const char *choose(const rg_names *members, const char *wanted,
                          const rg_contents *contents) {
    for (int64_t i = 0; i < members->count; i++) {
        const char *member = rg_name_at(members, i);
        if (wanted ? strcmp(member, wanted) == 0 : is_conventional(member))
            return member;
    }
    return !wanted && contents->count == 1 ? contents->paths[0] + 1 : NULL;
}

static void set_place(const char *file, bool folder, const char *member, rg_text_place *place) {
    *place = (rg_text_place){0};
    if (!member)
        return;
    (void)snprintf(place->file, sizeof place->file, "%s%s%s", file, folder ? "/" : "",
                   folder ? member : "");
    (void)snprintf(place->member, sizeof place->member, "%s", folder ? "" : member);
}

static void set_places(const char *file, bool folder, const rg_names *members, const char *matrix,
                       rg_bundle *bundle) {
    const char *tenx = strstr(base_name(matrix), "matrix.mtx"), *rows = NULL, *cols = NULL;
    if (tenx) {
        size_t prefix = (size_t)(tenx - matrix);
        rows = find_member(members, matrix, prefix, "features.tsv");
        rows = rows ? rows : find_member(members, matrix, prefix, "genes.tsv");
        cols = find_member(members, matrix, prefix, "barcodes.tsv");
    }
    set_place(file, folder, matrix, &bundle->matrix);
    set_place(file, folder, rows, &bundle->lists[0]);
    set_place(file, folder, cols, &bundle->lists[1]);
}

rg_status rg_bundle_find(const char *file, bool folder, const char *wanted, bool quick,
                         rg_contents *contents, rg_bundle *bundle) {
    rg_names members = {0};
    rg_status status = RG_OK;
    wanted = wanted ? wanted + strspn(wanted, "/") : NULL;
    RG_CHECK(folder ? list_folder(file, &members) : list_archive(file, wanted, quick, &members));
    RG_CHECK(refuse_zarr(&members));
    RG_CHECK(list_matrices(&members, folder, contents));
    const char *chosen = choose(&members, wanted, contents);
    if (chosen) {
        set_places(file, folder, &members, chosen, bundle);
        status = rg_contents_choose(contents, chosen);
    } else if (contents->count == 0) {
        status =
            rg_fail(RG_BAD_INPUT, folder ? "this is a folder, and lacks the matrix.mtx.gz of a "
                                           "10x folder; name the matrix file itself"
                                         : "the archive holds no matrix");
    } else if (quick || wanted) {
        status = rg_contents_refuse(contents, wanted);
    }
done:
    rg_names_release(&members);
    return status;
}

/* A name is the first field of its line. Stops once there are too many. */
static rg_status read_list(const rg_text_place *list, int64_t length, rg_names *names) {
    rg_text_input input;
    rg_lines lines = {0};
    rg_status status = rg_text_open(list->file, *list->member ? list->member : NULL, 1, &input);
    while (status == RG_OK && !input.finished && names->count <= length) {
        status = rg_text_gather(&input, 1, &lines);
        if (status == RG_OK && names->count == 0 && strncmp(lines.at, "\xef\xbb\xbf", 3) == 0)
            lines.at += 3;
        for (; status == RG_OK && lines.at < lines.end; lines.at = rg_next_line(lines.at))
            if (!rg_is_line_end(*lines.at))
                status = rg_names_add(names, lines.at, strcspn(lines.at, "\t\r\n"));
    }
    rg_text_close(&input);
    return status;
}

rg_status rg_read_name_list(rg_team *team, const rg_text_place *list, int64_t length,
                            rg_watch *watch, rg_axis **axis) {
    const char *base = base_name(*list->member ? list->member : list->file);
    rg_names names = {0};
    rg_status status = team->rank == 0 ? rg_watch_add(watch, list->file) : RG_OK;
    if (team->rank == 0 && status == RG_OK)
        status = read_list(list, length, &names);
    if (status != RG_OK)
        rg_fail(status, "%.200s: %s", base, rg_message());
    int64_t count = names.count;
    status = rg_watch_finish(team, rg_agree_max(team, status, &count, 1), watch);
    if (status == RG_OK && count == length)
        status = rg_axis_make(team, RG_OK, names.count, &names, NULL, axis);
    else if (status == RG_OK)
        rg_warn(team,
                "%.800s: left out the names in %.200s: it has too %s for the %" PRId64
                " that the matrix needs",
                list->file, base, count < length ? "few" : "many", length);
    rg_names_release(&names);
    return status;
}

#include "io/hdf5/names.h"

#include "core/memory.h"
#include "io/hdf5/storage.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH_BYTES = 1 << 20 };

/* A rank's even share of a list in a file. */
typedef struct share {
    int64_t length, first, count;
} share;

static share share_of(const rg_team *team, int64_t length) {
    int64_t first = rg_share_start(length, team->size, team->rank);
    return (share){length, first, rg_share_start(length, team->size, team->rank + 1) - first};
}

static rg_status check_list(const rg_array *list, int64_t length) {
    if (list->length != length || (list->rows > 1 && list->row_length > 1))
        return rg_fail(RG_BAD_INPUT, "it has %" PRId64 " items, and the matrix needs %" PRId64,
                       list->length, length);
    return rg_h5_check_storage(list->dataset, "/", length, NULL);
}

static rg_status read_numbers(const rg_array *list, share mine, int64_t **numbers) {
    if (!rg_type_is_integer(list->type))
        return rg_fail(RG_BAD_INPUT, "it holds the wrong kind of item");
    RG_TRY(rg_host_alloc(mine.count, sizeof **numbers, numbers, "an order"));
    return rg_array_indices(list, mine.first, mine.count, sizeof **numbers, *numbers);
}

static rg_status read_numerals(const rg_array *list, share mine, rg_names *names) {
    int64_t *numbers = NULL;
    rg_status status = read_numbers(list, mine, &numbers);
    for (int64_t i = 0; status == RG_OK && numbers && i < mine.count; i++) {
        char text[24];
        (void)snprintf(text, sizeof text, "%" PRId64, numbers[i]);
        status = rg_names_add(names, text, sizeof text);
    }
    free(numbers);
    return status;
}

/* The memory type that reads the strings of a dataset, each ended by a zero or by its size; or 0.
 * AnnData before 0.7 kept a table as one compound dataset, with the names first. */
static hid_t string_type(hid_t dataset, bool *variable) {
    hid_t stored = H5Dget_type(dataset), type = 0;
    bool table = H5Tget_class(stored) == H5T_COMPOUND;
    hid_t string = table ? H5Tget_member_type(stored, 0) : H5Tcopy(stored);
    if (H5Tget_class(string) == H5T_STRING) {
        *variable = H5Tis_variable_str(string) > 0;
        type = H5Tcopy(H5T_C_S1);
        H5Tset_size(type, *variable ? H5T_VARIABLE : H5Tget_size(string));
        H5Tset_cset(type, H5Tget_cset(string));
        H5Tset_strpad(type, H5T_STR_NULLPAD);
    }
    if (type && table) {
        char *member = H5Tget_member_name(stored, 0);
        hid_t row = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
        H5Tinsert(row, member, 0, type);
        H5free_memory(member);
        rg_h5_close(type);
        type = row;
    }
    rg_h5_close(string);
    rg_h5_close(stored);
    return type;
}

static rg_status read_batch(const rg_array *list, bool variable, int64_t first, int64_t count,
                            rg_names *names) {
    size_t size = H5Tget_size(list->memory_type);
    char *items = NULL;
    RG_TRY(rg_host_alloc_zeroed(count, size, &items, "names"));
    rg_status status = rg_array_items(list, first, count, items);
    for (int64_t i = 0; i < count; i++) {
        char *held = variable ? ((char **)items)[i] : NULL;
        if (status == RG_OK)
            status = variable ? rg_names_add(names, held ? held : "", SIZE_MAX)
                              : rg_names_add(names, items + i * size, size);
        H5free_memory(held);
    }
    free(items);
    return status;
}

static rg_status read_strings(rg_team *team, rg_array *list, share mine, rg_names *names) {
    bool variable = false;
    hid_t type = string_type(list->dataset, &variable);
    if (!type)
        return read_numerals(list, mine, names);
    rg_h5_close(list->memory_type);
    list->memory_type = type;
    int64_t step = BATCH_BYTES / (int64_t)H5Tget_size(type) + 1;
    for (int64_t done = 0; done < mine.count; done += step) {
        RG_TRY(rg_team_poll(team));
        RG_TRY(read_batch(list, variable, mine.first + done, rg_least(step, mine.count - done),
                          names));
    }
    return RG_OK;
}

/* Collective. Turns a flaw that any rank met into a warning, and clears *usable. */
static rg_status tolerate(rg_team *team, rg_status status, hid_t group, const char *path,
                          const char *what, bool *usable) {
    status = rg_agree(team, status);
    *usable = status == RG_OK;
    if (status != RG_BAD_INPUT || team->diverged)
        return status;
    char file[PATH_MAX] = "";
    H5Fget_name(group, file, sizeof file);
    rg_warn(team, "%.800s: left out the %s in %.200s: %s", file, what, path, rg_message());
    team->failure_agreed = false;
    return RG_OK;
}

/* `path` may be empty. */
static rg_status read_own_names(rg_team *team, hid_t group, const char *path, share mine,
                                rg_names *names, bool *found) {
    rg_array list = {0};
    if (!(*found = *path && rg_h5_has(group, path)))
        return RG_OK;
    rg_status status = rg_h5_array_open(group, path, &list);
    if (status == RG_OK)
        status = check_list(&list, mine.length);
    if (status == RG_OK)
        status = read_strings(team, &list, mine, names);
    rg_h5_array_close(&list);
    return tolerate(team, status, group, path, "names", found);
}

/* Collective. Each place goes to its owner, who must get it once. */
static rg_status check_permutation(rg_team *team, rg_status status, share mine,
                                   const int64_t *order) {
    rg_deal deal = {0};
    int64_t *arrived = NULL;
    for (int64_t i = 0; status == RG_OK && order && i < mine.count; i++)
        if (order[i] < 0 || order[i] >= mine.length)
            status = rg_fail(RG_BAD_INPUT, "it is not a permutation; was the matrix cut down?");
    RG_CHECK(rg_deal_to_owners(team, status, mine.length, order, 0, mine.count, &deal));
    RG_CHECK(rg_deal_numbers(team, RG_OK, &deal, false, order, &arrived));
    if (rg_sort_distinct(arrived, deal.received[team->size]) != mine.count)
        status = rg_fail(RG_BAD_INPUT, "it is not a permutation; was the matrix cut down?");
done:
    free(arrived);
    rg_deal_release(&deal);
    return status;
}

static rg_status read_own_order(rg_team *team, hid_t group, const char *path, share mine,
                                int64_t **order, bool *found) {
    rg_array list = {0};
    if (!(*found = *path && rg_h5_has(group, path)))
        return RG_OK;
    rg_status status = rg_h5_array_open(group, path, &list);
    if (status == RG_OK)
        status = check_list(&list, mine.length);
    if (status == RG_OK)
        status = read_numbers(&list, mine, order);
    rg_h5_array_close(&list);
    status = check_permutation(team, status, mine, *order);
    return tolerate(team, status, group, path, "original order", found);
}

/* The ranks have compared their copies of the file, so all find the same datasets. */
static rg_status read_axis(rg_team *team, hid_t group, const char *names_path,
                           const char *order_path, int64_t length, rg_axis **axis) {
    share mine = share_of(team, length);
    rg_names names = {0};
    int64_t *order = NULL;
    bool named = false, ordered = false;
    *axis = NULL;
    rg_status status = read_own_names(team, group, names_path, mine, &names, &named);
    if (status == RG_OK)
        status = read_own_order(team, group, order_path, mine, &order, &ordered);
    if (status == RG_OK && (named || ordered))
        status = rg_axis_make(team, RG_OK, mine.count, named ? &names : NULL,
                              ordered ? order : NULL, axis);
    rg_names_release(&names);
    free(order);
    return status;
}

rg_status rg_h5_read_names(rg_team *team, hid_t group, const char *path, int64_t length,
                           rg_axis **axis) {
    return read_axis(team, group, path, "", length, axis);
}

rg_status rg_h5_find_index(hid_t file, const char *table, char *path) {
    hid_t object = rg_h5_has(file, table) ? H5Oopen(file, table, H5P_DEFAULT) : 0;
    char *index = NULL;
    rg_status status = object > 0 ? rg_h5_text(object, "_index", &index) : RG_OK;
    *path = '\0';
    if (object > 0 && H5Iget_type(object) == H5I_DATASET) {
        hid_t type = H5Dget_type(object);
        if (H5Tget_class(type) == H5T_COMPOUND)
            (void)snprintf(path, RG_H5_PATH_BYTES, "%s", table);
        rg_h5_close(type);
    } else if (status == RG_OK && index) {
        /* An index that may have gaps is a group. */
        (void)snprintf(path, RG_H5_PATH_BYTES, "%.500s/%.500s/values", table, index);
        if (!rg_h5_has(file, path))
            *strrchr(path, '/') = '\0';
    }
    free(index);
    rg_h5_close(object);
    return status;
}

rg_status rg_h5_read_table_axis(rg_team *team, hid_t file, const char *path, int64_t length,
                                rg_axis **axis) {
    char names[RG_H5_PATH_BYTES], order[RG_H5_PATH_BYTES];
    RG_TRY(rg_agree(team, rg_h5_find_index(file, path, names)));
    if (*names && H5Aexists_by_name(file, names, RG_ANNDATA_UNNAMED, H5P_DEFAULT) > 0)
        *names = '\0';
    (void)snprintf(order, sizeof order, "%.900s/" RG_ANNDATA_ORDER, path);
    return read_axis(team, file, names, order, length, axis);
}

const rg_anndata_slot *rg_anndata_slot_of(const char *path, size_t *root) {
    static const rg_anndata_slot slots[] = {
        {"raw/X", false, {"obs", "raw/var"}},  {"raw.X", false, {"obs", "raw.var"}},
        {"raw/varm", true, {"raw/var", NULL}}, {"layers", true, {"obs", "var"}},
        {"obsp", true, {"obs", "obs"}},        {"varp", true, {"var", "var"}},
        {"obsm", true, {"obs", NULL}},         {"varm", true, {"var", NULL}},
        {"X", false, {"obs", "var"}}};
    const char *last = strrchr(path, '/');
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        size_t end = !slots[i].holds_many ? strlen(path) : last ? (size_t)(last - path) : 0;
        size_t length = strlen(slots[i].name);
        *root = end - length;
        if (end >= length && strncmp(path + *root, slots[i].name, length) == 0 &&
            (*root == 0 || path[*root - 1] == '/'))
            return &slots[i];
    }
    return NULL;
}

static rg_status read_anndata(rg_team *team, hid_t file, const char *path, const int64_t *lengths,
                              int which, rg_axes *axes) {
    size_t root = 0;
    const rg_anndata_slot *slot = rg_anndata_slot_of(path, &root);
    if (!slot || !slot->tables[which])
        return RG_OK;
    if (which == 1 && strcmp(slot->tables[0], slot->tables[1]) == 0 && lengths[0] == lengths[1]) {
        axes->cols = rg_axis_keep(axes->rows);
        return RG_OK;
    }
    char table[RG_H5_PATH_BYTES + 16];
    (void)snprintf(table, sizeof table, "%.*s%s", (int)root, path, slot->tables[which]);
    return rg_h5_read_table_axis(team, file, table, lengths[which],
                                 which ? &axes->cols : &axes->rows);
}

/* A feature's identifier is its name here, because its symbol need not be distinct. */
static const char *tenx_names(hid_t group, int which) {
    return which ? "barcodes" : rg_h5_has(group, "features") ? "features/id" : "genes";
}

rg_status rg_h5_read_axes(rg_team *team, hid_t file, const char *path,
                          const rg_stored_matrix *layout, rg_axes *axes) {
    const int64_t lengths[] = {layout->shape.rows, layout->shape.cols};
    hid_t group = H5Oopen(file, path, H5P_DEFAULT);
    rg_status status = RG_OK;
    for (int which = 0; which < 2 && status == RG_OK; which++) {
        rg_axis **axis = which ? &axes->cols : &axes->rows;
        if (*axis)
            continue;
        if (rg_h5_has_attribute(group, "binsparse"))
            status = read_axis(team, group, RG_BINSPARSE_NAMES(which), RG_BINSPARSE_ORDER(which),
                               lengths[which], axis);
        else if (strncmp(layout->format, "10x", 3) == 0)
            status = rg_h5_read_names(team, group, tenx_names(group, which), lengths[which], axis);
        else
            status = read_anndata(team, file, path, lengths, which, axes);
    }
    rg_h5_close(group);
    return status;
}

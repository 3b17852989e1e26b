/* Setting and getting the names and the original order of rows and columns. */
#include "api/handles.h"
#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

static rg_axis *axis_of(const rowgemm_matrix *matrix, rowgemm_axis which) {
    return which == ROWGEMM_ROWS ? matrix->axes.rows : matrix->axes.cols;
}

static int64_t length_of(const rowgemm_matrix *matrix, rowgemm_axis which) {
    return which == ROWGEMM_ROWS ? rowgemm_matrix_rows(matrix) : rowgemm_matrix_cols(matrix);
}

static const char *word_for(rowgemm_axis which) {
    return which == ROWGEMM_ROWS ? "rows" : "columns";
}

/* Takes over the reference. */
static void replace_axis(rowgemm_matrix *matrix, rowgemm_axis which, rg_axis *axis) {
    rg_axis_release(axis_of(matrix, which));
    *(which == ROWGEMM_ROWS ? &matrix->axes.rows : &matrix->axes.cols) = axis;
}

static rg_status take_axis(const rowgemm_matrix *matrix, rowgemm_axis which) {
    rg_require_same_handle(matrix->context, matrix->number);
    rg_require_alike(&matrix->context->team, RG_ARGUMENT_OPTIONS, &which, sizeof which);
    if (which != ROWGEMM_ROWS && which != ROWGEMM_COLUMNS)
        return rg_fail(RG_BAD_INPUT, "axis %d is neither the rows nor the columns", which);
    return RG_OK;
}

static rg_status take_range(const rowgemm_matrix *matrix, rowgemm_axis which, int64_t first,
                            int64_t count) {
    RG_TRY(take_axis(matrix, which));
    if (first < 0 || count < 0 || count > length_of(matrix, which) - first)
        return rg_fail(RG_BAD_INPUT,
                       "%" PRId64 " %s from %" PRId64 " on are asked for, and there are %" PRId64,
                       count, word_for(which), first, length_of(matrix, which));
    return RG_OK;
}

static rg_status list_names(int64_t count, const char *const *given, rg_names *names) {
    if (count < 0)
        return rg_fail(RG_BAD_INPUT, "the count of names is negative");
    for (int64_t i = 0; i < count; i++) {
        if (!given || !given[i])
            return rg_fail(RG_BAD_INPUT, "name %" PRId64 " is NULL", i);
        RG_TRY(rg_names_add(names, given[i], SIZE_MAX));
    }
    return RG_OK;
}

/* Collective. The axis keeps its order. */
static rg_status rename_axis(rowgemm_matrix *matrix, rowgemm_axis which, const rg_names *names) {
    rg_team *team = &matrix->context->team;
    const rg_axis *old = axis_of(matrix, which);
    int64_t first = 0, total = 0, *order = NULL, count = names->count;
    rg_axis *axis = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_team_prefix(team, count, &first, &total));
    if (total != 0 && total != length_of(matrix, which))
        return rg_fail(RG_BAD_INPUT, "the ranks gave %" PRId64 " names for %" PRId64 " %s", total,
                       length_of(matrix, which), word_for(which));
    if (total == 0 && old) {
        first = old->first;
        count = old->count;
    }
    if (rg_axis_ordered(old))
        RG_CHECK(rg_axis_get(team, RG_OK, old, NULL, first, count, NULL, &order));
    RG_CHECK(rg_axis_make(team, RG_OK, count, total ? names : NULL, order, &axis));
    replace_axis(matrix, which, axis);
done:
    free(order);
    return status;
}

rowgemm_status rowgemm_matrix_set_names(rowgemm_matrix *matrix, rowgemm_axis axis, int64_t count,
                                        const char *const *names) {
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER_ON_HOST(matrix->context, NULL);
    rg_names list = {0};
    rg_status status = take_axis(matrix, axis);
    if (status == RG_OK)
        status = list_names(count, names, &list);
    status = rg_agree(&matrix->context->team, status);
    if (status == RG_OK)
        status = rename_axis(matrix, axis, &list);
    rg_names_release(&list);
    return rg_outcome(matrix->context, status);
}

/* The pointers and then their text, so that one free() does. */
static rg_status join_names(const rg_names *list, char ***names) {
    int64_t pointer_bytes = (list->count + 1) * (int64_t)sizeof **names;
    RG_TRY(rg_host_alloc_zeroed(pointer_bytes + list->bytes, 1, names, "names"));
    char *text = (char *)*names + pointer_bytes;
    memcpy(text, list->text, (size_t)list->bytes);
    for (int64_t i = 0; i < list->count; i++)
        (*names)[i] = text + list->starts[i];
    return RG_OK;
}

rowgemm_status rowgemm_matrix_get_names(const rowgemm_matrix *matrix, rowgemm_axis axis,
                                        int64_t first, int64_t count, char ***names) {
    if (names)
        *names = NULL;
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    rg_team *team = &matrix->context->team;
    RG_ENTER_ON_HOST(matrix->context, names ? NULL : "the place for the names");
    rg_names list = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_agree(team, take_range(matrix, axis, first, count)));
    if (!rowgemm_matrix_has_names(matrix, axis))
        goto done;
    RG_CHECK(rg_axis_get(team, RG_OK, axis_of(matrix, axis), NULL, first, count, &list, NULL));
    if ((status = rg_agree(team, join_names(&list, names))) != RG_OK) {
        free((void *)*names);
        *names = NULL;
    }
done:
    rg_names_release(&list);
    return rg_outcome(matrix->context, status);
}

rowgemm_status rowgemm_matrix_get_order(const rowgemm_matrix *matrix, rowgemm_axis axis,
                                        int64_t first, int64_t count, int64_t *places) {
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    rg_team *team = &matrix->context->team;
    RG_ENTER_ON_HOST(matrix->context, places || count == 0 ? NULL : "the room for the places");
    int64_t *order = NULL;
    rg_status status = rg_agree(team, take_range(matrix, axis, first, count));
    if (status == RG_OK)
        status = rg_axis_get(team, RG_OK, axis_of(matrix, axis), NULL, first, count, NULL, &order);
    if (status == RG_OK && places)
        memcpy(places, order, (size_t)count * sizeof *order);
    free(order);
    return rg_outcome(matrix->context, status);
}

static rg_status check_copy(const rowgemm_matrix *to, rowgemm_axis axis, const rowgemm_matrix *from,
                            rowgemm_axis from_axis) {
    RG_TRY(take_axis(to, axis));
    if (!from)
        return RG_OK;
    if (from->context != to->context)
        return rg_fail(RG_BAD_INPUT, "the matrices belong to different contexts");
    RG_TRY(take_axis(from, from_axis));
    if (length_of(to, axis) != length_of(from, from_axis))
        return rg_fail(RG_BAD_INPUT, "%" PRId64 " %s cannot stand for the same as %" PRId64 " %s",
                       length_of(to, axis), word_for(axis), length_of(from, from_axis),
                       word_for(from_axis));
    return RG_OK;
}

rowgemm_status rowgemm_matrix_copy_axis(rowgemm_matrix *to, rowgemm_axis axis,
                                        const rowgemm_matrix *from, rowgemm_axis from_axis) {
    if (!to)
        return rg_refuse_call(from ? from->context : NULL, "the matrix");
    RG_ENTER_ON_HOST(to->context, NULL);
    rg_status status = rg_agree(&to->context->team, check_copy(to, axis, from, from_axis));
    if (status == RG_OK)
        replace_axis(to, axis, from ? rg_axis_keep(axis_of(from, from_axis)) : NULL);
    return rg_outcome(to->context, status);
}

bool rowgemm_matrix_has_names(const rowgemm_matrix *matrix, rowgemm_axis axis) {
    return matrix && rg_axis_named(axis_of(matrix, axis));
}

bool rowgemm_matrix_is_reordered(const rowgemm_matrix *matrix, rowgemm_axis axis) {
    return matrix && rg_axis_ordered(axis_of(matrix, axis));
}

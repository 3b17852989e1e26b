#include "api/align.h"

#include "api/shapes.h"
#include "core/pruning.h"
#include "dist/order/permute.h"
#include "dist/order/places.h"

#include <stdio.h>

rg_sides rg_sides_of(const rowgemm_matrix *matrix, const char *role) {
    const rg_matrix *held = &matrix->storage->matrix;
    const char *owner = *matrix->name ? matrix->name : role;
    return (rg_sides){{matrix->axes.rows, held->rows, false, owner},
                      {matrix->axes.cols, held->cols, true, owner}};
}

static bool same_order(const rg_axis *a, const rg_axis *b) {
    return (a ? a->order_hash : 0) == (b ? b->order_hash : 0);
}

static bool both_named(const rg_axis *a, const rg_axis *b) {
    return rg_axis_named(a) && rg_axis_named(b);
}

static bool same_names_somehow(const rg_axis *a, const rg_axis *b) {
    return both_named(a, b) && a->set_hash == b->set_hash;
}

/* Default names say nothing of what an item is. */
static bool names_conflict(const rg_axis *a, const rg_axis *b) {
    return both_named(a, b) && a->list_hash != b->list_hash && !a->numbered && !b->numbered;
}

static void say(const rg_team *team, rg_side from, rg_side to, const char *finding) {
    rg_warn(team, "the %s of %s and the %s of %s %s", to.columns ? "columns" : "rows", to.owner,
            from.columns ? "columns" : "rows", from.owner, finding);
}

/* Collective. Names are compared as they stand once the items have gone to their places. */
static rg_status check_names(rg_team *team, rg_side from, rg_side to, const rg_axis *places) {
    rg_axis *moved = NULL;
    if (!both_named(from.axis, to.axis))
        return RG_OK;
    RG_TRY(rg_axis_permute(team, from.axis, places, &moved));
    if (names_conflict(moved, to.axis))
        say(team, from, to,
            same_names_somehow(moved, to.axis)
                ? "have their names in different orders, but some names repeat, so they are paired "
                  "by position; make the names distinct, or accept this with --align position"
                : "have different names, so they are paired by position; --align position accepts "
                  "this");
    rg_axis_release(moved);
    return RG_OK;
}

rg_status rg_find_places(rg_team *team, const rowgemm_options *options, rg_side from, rg_side to,
                         rg_axis **places) {
    bool ordered_alike = same_order(from.axis, to.axis), found = false;
    *places = NULL;
    if (from.length != to.length || from.axis == to.axis)
        return RG_OK;
    if (rg_options_or_defaults(options)->align != RG_AUTO) {
        if (!ordered_alike)
            say(team, from, to, "were reordered differently, yet are paired by position as asked");
        return RG_OK;
    }
    if (same_names_somehow(from.axis, to.axis)) {
        if (ordered_alike && from.axis->list_hash == to.axis->list_hash)
            return RG_OK;
        RG_TRY(rg_places_by_name(team, from.axis, to.axis, &found, places));
    }
    if (*places)
        say(team, from, to, "have the same names in another order, so they are aligned by name");
    if (found)
        return RG_OK;
    if (!ordered_alike) {
        RG_TRY(rg_places_by_order(team, to.length, from.axis, to.axis, places));
        say(team, from, to,
            "were reordered differently, so they are aligned by their original order");
    }
    return check_names(team, from, to, *places);
}

rg_status rg_apply_places(rowgemm_context *context, const rg_matrix *matrix, rg_axes axes,
                          rg_axes places, rg_backend *home, rg_aligned *aligned) {
    rg_team *team = &context->team;
    aligned->matrix = &aligned->copy;
    RG_TRY(rg_axis_permute(team, axes.rows, places.rows, &aligned->axes.rows));
    if (axes.cols == axes.rows && places.cols == places.rows)
        aligned->axes.cols = rg_axis_keep(aligned->axes.rows);
    else
        RG_TRY(rg_axis_permute(team, axes.cols, places.cols, &aligned->axes.cols));
    return rg_permute(context->transport, matrix, places, home, &aligned->copy);
}

rg_status rg_align(const rowgemm_matrix *matrix, const char *role, const rowgemm_options *options,
                   rg_sides to, rg_aligned *aligned) {
    rg_team *team = &matrix->context->team;
    const rg_matrix *held = &matrix->storage->matrix;
    rg_sides from = rg_sides_of(matrix, role);
    rg_axes places = {0};
    rg_status status = RG_OK;
    if (to.rows.owner)
        RG_CHECK(rg_find_places(team, options, from.rows, to.rows, &places.rows));
    if (to.cols.owner)
        RG_CHECK(rg_find_places(team, options, from.cols, to.cols, &places.cols));
    if (places.rows || places.cols)
        status = rg_apply_places(matrix->context, held, matrix->axes, places, held->home, aligned);
    else
        *aligned = (rg_aligned){held, .axes = rg_axes_keep(from.rows.axis, from.cols.axis)};
done:
    rg_axes_release(&places);
    return status;
}

static rg_sides transposed_if(bool transposed, rg_sides sides) {
    return transposed ? (rg_sides){sides.cols, sides.rows} : sides;
}

rg_status rg_align_chain(int count, rowgemm_matrix *const operands[], const rowgemm_matrix *mask,
                         const rowgemm_options *options, rg_aligned *aligned, rg_sides *product) {
    char roles[2][24];
    options = rg_options_or_defaults(options);
    RG_TRY(rg_check_shapes(count, operands, mask, options));
    *product = (rg_sides){0};
    for (int i = 0; i < count; i++) {
        bool transposed = i == 0 ? options->transpose_a : i == count - 1 && options->transpose_b;
        char *role = roles[i % 2];
        (void)snprintf(role, sizeof *roles, "operand %d", i + 1);
        rg_sides to = transposed_if(transposed, (rg_sides){.rows = product->cols});
        RG_TRY(rg_align(operands[i], role, options, to, &aligned[i]));
        rg_sides own = transposed_if(transposed, rg_sides_of(operands[i], role));
        *product = (rg_sides){i == 0 ? own.rows : product->rows, own.cols};
    }
    product->rows.owner = product->cols.owner = "the product";
    product->rows.columns = false;
    product->cols.columns = true;
    return rg_check_diagonal(&operands[0]->context->team, options, *product);
}

void rg_aligned_release(rg_aligned *aligned) {
    rg_axes_release(&aligned->axes);
    rg_matrix_release(&aligned->copy);
    aligned->matrix = NULL;
}

static rg_axis *richer(rg_axis *first, rg_axis *other) {
    return !rg_axis_named(first) && other && same_order(first, other) ? other : first;
}

rg_axes rg_axes_of_both(rg_axes first, rg_axes aligned) {
    return rg_axes_keep(richer(first.rows, aligned.rows), richer(first.cols, aligned.cols));
}

void rg_warn_of_triangle(const rg_team *team, const rowgemm_options *options) {
    if (options->part == RG_PART_LOWER || options->part == RG_PART_UPPER)
        rg_warn(team, "--part takes a triangle in the present order of the rows and columns, which "
                      "is no triangle in their original order or in that of another file");
}

rg_status rg_check_diagonal(const rg_team *team, const rowgemm_options *options, rg_sides sides) {
    const rg_axis *rows = sides.rows.axis, *cols = sides.cols.axis;
    if (rg_axis_ordered(rows) || rg_axis_ordered(cols))
        rg_warn_of_triangle(team, options);
    if ((!options->no_diagonal && !options->part) || options->align != RG_AUTO)
        return RG_OK;
    if (same_names_somehow(rows, cols) ? rows->list_hash == cols->list_hash
                                       : same_order(rows, cols))
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "the rows and the columns of %s are in different orders, so --part and "
                   "--no-diagonal would pair unlike items; bring them into one order first, or "
                   "accept this with --align position",
                   sides.rows.owner);
}

#include "dist/multiply/wide.h"

#include "core/memory.h"
#include "core/moves.h"

#include <stdlib.h>

/* Shrinking costs every rank a list of all the columns in use, so those must be few, unless the
 * others cannot be numbered at all. */
bool rg_inner_dimension_shrinks(const rg_chain *chain, const rg_matrix *const *sources) {
    enum { ROWS_AN_ENTRY = 4 };
    int last = chain->count - 1;
    const rg_matrix *left = sources[last - 1], *right = sources[last];
    if (!chain->operands[last].transposed || chain->operands[last - 1].transposed)
        return false;
    return right->global_columns ||
           (right->cols / chain->team->size - RG_FEW_ROWS) / ROWS_AN_ENTRY > left->nnz + right->nnz;
}

/* Gives an operand arrays of its own, with the columns numbered as in a wide matrix. */
static rg_status copy_as_wide(rg_chain *chain, rg_operand *operand) {
    rg_matrix *matrix = &operand->matrix;
    if (!operand->owned)
        RG_TRY(rg_operand_copy(operand, chain->placing->backend));
    if (matrix->global_columns)
        return RG_OK;
    rg_labels labels = {0};
    rg_status status = rg_label_columns(chain->team, matrix->home, &matrix->block, 0, 0, &labels);
    matrix->global_columns = labels.global;
    matrix->block.cols = labels.count;
    return status;
}

rg_status rg_shrink_inner_dimension(rg_chain *chain) {
    rg_operand *pair = &chain->operands[chain->count - 2];
    rg_column_union of_left = {0}, of_both = {0};
    rg_status status = RG_OK;
    for (int i = 0; i < 2; i++)
        RG_TRY(copy_as_wide(chain, &pair[i]));
    RG_CHECK(rg_unite_columns(chain->host_transport, &pair[0].matrix, NULL, NULL, 0, &of_left));
    RG_CHECK(rg_unite_columns(chain->host_transport, &pair[1].matrix, NULL, of_left.global,
                              of_left.count, &of_both));
    for (int i = 0; i < 2; i++) {
        RG_CHECK(rg_adopt_columns(chain->team, &pair[i].matrix, &of_both));
        pair[i].renumbered = true;
    }
done:
    rg_column_union_release(&of_both);
    rg_column_union_release(&of_left);
    return status;
}

static rg_status mark_first_owners(const rg_chain *chain, const rg_layout *b, int64_t *wanted) {
    rg_used_columns used = {0};
    rg_status status = rg_find_used_columns(chain->placing, &chain->operands[0].matrix, b, &used);
    for (int rank = 0; rank < b->ranks && status == RG_OK; rank++)
        wanted[rank] = used.cuts[rank + 1] > used.cuts[rank];
    rg_used_columns_release(chain->placing->backend, &used);
    return status;
}

/* Marks the ranks whose rows a step may fetch: all of them, where its A is not known yet. */
static rg_status mark_owners(const rg_chain *chain, int index, const rg_layout *b,
                             int64_t *wanted) {
    const rg_matrix *a = &chain->operands[0].matrix;
    const int64_t *global = index == 0 ? a->global_columns : chain->steps[index - 1].columns.global;
    int64_t count = index == 0 ? a->block.cols : chain->steps[index - 1].cols;
    if (index == 0 && !global && b->ranks > 1 && rg_can_read(chain->placing->backend, a->home))
        return mark_first_owners(chain, b, wanted);
    for (int rank = 0; rank < b->ranks; rank++)
        wanted[rank] = !global || rg_count_below(global, count, b->starts[rank + 1]) >
                                      rg_count_below(global, count, b->starts[rank]);
    return RG_OK;
}

rg_status rg_number_step_columns(rg_chain *chain, int index) {
    rg_step *step = &chain->steps[index];
    const rg_matrix *b = rg_operand_matrix(&chain->operands[index + 1]);
    rg_matrix *mask = chain->mask && step->later == 0 ? &chain->mask->matrix : NULL;
    int64_t *wanted = NULL;
    RG_TRY(rg_host_alloc(chain->team->size, sizeof *wanted, &wanted, "the columns in use"));
    rg_status status = mark_owners(chain, index, &b->layout, wanted);
    if (status == RG_OK)
        status =
            rg_unite_columns(chain->host_transport, b, wanted, mask ? mask->global_columns : NULL,
                             mask ? mask->block.cols : 0, &step->columns);
    free(wanted);
    step->cols = step->columns.count;
    if (status != RG_OK || !mask)
        return status;
    RG_TRY(copy_as_wide(chain, chain->mask));
    return rg_adopt_columns(chain->team, mask, &step->columns);
}

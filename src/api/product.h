/* A prepared product, which plans are built on too. */
#ifndef RG_API_PRODUCT_H
#define RG_API_PRODUCT_H

#include "api/align.h"
#include "dist/multiply/run.h"

typedef struct rg_resumption rg_resumption;

struct rowgemm_product {
    rowgemm_context *context;
    int64_t number;
    rowgemm_options *options;
    rg_chain *chain;
    rg_chain_options how;
    bool caller_split;
    double prepare_seconds;
    json_t *identity;          /* all that decides the result, if there is to be a checkpoint */
    rg_resumption *resumption; /* while it is written through that */

    /* The operands and then the mask, or NULL. `kept` has those that the chain may borrow or that
     * "verify" needs after the call that prepared it; its other places are NULL. */
    int count;
    const rg_matrix **matrices;
    rg_storage **kept;
    rg_aligned *aligned; /* has the copies that stand in for those whose order had to change */
    rg_axes axes;        /* of the result */

    int64_t sent_to[]; /* the bytes that went to each rank to prepare it */
};

/* What a product is used for, which decides what it must keep of its operands. */
typedef enum rg_product_use {
    RG_USED_AT_ONCE, /* nothing, as the caller cannot change them meanwhile */
    RG_USED_AS_PLAN, /* the mask, as each multiply brings its own operands */
    RG_USED_LATER,
} rg_product_use;

/* Collective; the start of a public call. `wanted` is false if the caller gave no place for what
 * the call makes. */
rowgemm_status rg_prepare(int count, rowgemm_matrix *const operands[], rowgemm_matrix *mask,
                          const rowgemm_options *options, rg_product_use use, bool wanted,
                          rowgemm_product **product);

/* That of the first handle that is not NULL, or else NULL. */
rowgemm_context *rg_context_of(int count, rowgemm_matrix *const operands[],
                               const rowgemm_matrix *mask);

/* Local. Checks that the handles can be multiplied in `context`, lists their matrices, and has the
 * next agreement compare them. */
rg_status rg_list_operands(rowgemm_context *context, int count, rowgemm_matrix *const operands[],
                           const rg_matrix **matrices);

/* Collective if their axes differ, and then starts with an agreement. Checks the shapes of the
 * operands and of `mask`, unless that is NULL, and lists in their places aligned copies where those
 * are needed.
 */
rg_status rg_align_operands(rowgemm_product *product, rowgemm_matrix *const operands[],
                            const rowgemm_matrix *mask);

static inline rg_sides rg_sides_of_product(const rowgemm_product *product) {
    return (rg_sides){{product->axes.rows, product->chain->rows, false, "the product"},
                      {product->axes.cols, product->chain->cols, true, "the product"}};
}

/* Collective. What the options ask for, with the type that "auto" stands for, and no mask. */
rg_status rg_chain_options_for(rowgemm_context *context, const rg_matrix *const *operands,
                               int count, const rowgemm_options *options, rg_chain_options *how);

/* These two go round each run. If `status`, which has been agreed on, is RG_OK, the second fills
 * in the context's statistics. */
void rg_product_begin(const rowgemm_product *product);
rg_status rg_product_end(const rowgemm_product *product, rg_status status, const rg_run_stats *run);

/* Collective, after a run of a product that was prepared in this call has ended with `status`. If
 * it ran out of memory for outer products that nobody asked for, this places it for the fetch, and
 * returns true for another run. If that fails, it sets `status`. */
bool rg_falls_back_to_fetch(rowgemm_product *product, rg_status *status);

/* Collective. Checks a result against product->matrices, if the options ask for that. */
rg_status rg_verify_kept(const rowgemm_product *product, const rg_matrix *result);

#endif

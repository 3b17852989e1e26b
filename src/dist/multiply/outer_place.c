/* Places the two chains of a product by outer products. */
#include "dist/multiply/outer.h"

#include "core/memory.h"
#include "core/scalar.h"
#include "dist/multiply/outer_choice.h"
#include "dist/multiply/place.h"

#include <stdlib.h>

static const char WHAT[] = "outer products";

typedef struct placing {
    rg_transport *transport;
    const rg_matrix *const *sources;
    int count;
    const rg_chain_options *options;
    rg_partial_rows method;
    rg_layout layout;        /* of the result */
    const rg_matrix **later; /* room for the operands of the second chain */
    rg_matrix naming;
    rg_outer *outer;
} placing;

/* Sums of floating-point numbers depend on where the ranks' blocks end. */
static bool keeps_promises(const rg_chain_options *options) {
    return !options->reproducible || rg_is_whole(options->type);
}

rg_status rg_outer_check_request(const rg_chain_options *options) {
    if (!options->transpose_first)
        return rg_fail(RG_BAD_INPUT, "the algorithm outer is for a transposed first operand; set "
                                     "transpose-a, or choose the algorithm auto or fetch");
    if (!keeps_promises(options))
        return rg_fail(RG_BAD_INPUT,
                       "the algorithm outer is not reproducible in the type %s, as its bits depend "
                       "on the ranks; choose the algorithm auto or fetch",
                       rg_type_name(options->type));
    return RG_OK;
}

/* A partition by entries or products is one of the rows of A^T, which only a fetch makes. */
bool rg_outer_is_possible(const rg_chain_options *options) {
    return options->transpose_first && !options->transpose_last && keeps_promises(options) &&
           options->partition != RG_PARTITION_NNZ && options->partition != RG_PARTITION_FLOPS;
}

bool rg_outer_sums_last(const rg_matrix *const *m, int count, const rg_chain_options *options) {
    rg_semiring semiring = options->semiring;
    return count == 3 && !options->transpose_last && m[1]->rows == m[1]->cols &&
           m[2]->cols < m[2]->rows && (semiring == RG_PLUS_TIMES || semiring == RG_OR_AND);
}

/* Steps after the sum may make a result of any size, which only the fetch's blocks may have room
 * for. */
static bool has_choice(const rg_matrix *const *m, int count, const rg_chain_options *options) {
    return rg_outer_is_possible(options) &&
           (!options->placed_once || count == 2 || rg_outer_sums_last(m, count, options));
}

static rg_status place_partial(placing *job) {
    const rg_chain_options *given = job->options;
    bool balances = given->partition == RG_PARTITION_NNZ || given->partition == RG_PARTITION_FLOPS;
    rg_chain_options options = {.type = given->type,
                                .semiring = given->semiring,
                                .partition = balances ? RG_PARTITION_NNZ : RG_PARTITION_GIVEN,
                                .transpose_first = job->method != RG_SUMMED_DENSELY,
                                .transpose_last = given->transpose_last && job->count == 2,
                                .reproducible = given->reproducible,
                                .for_plan = given->for_plan,
                                .partial_rows = job->method,
                                .naming = &job->naming,
                                .profiler = given->profiler};
    RG_TRY(rg_chain_place(job->transport, job->sources,
                          rg_outer_sums_last(job->sources, job->count, given) ? 3 : 2, &options,
                          &job->outer->partial));
    job->outer->partial->options.naming = NULL;
    return RG_OK;
}

/* One with the same sum, and with a unit that leaves the other factor as it is. */
static rg_semiring summing_semiring(const rg_chain_options *options) {
    static const rg_semiring with_sum[] = {
        [RG_PLUS] = RG_PLUS_TIMES, [RG_MIN] = RG_MIN_PLUS, [RG_MAX] = RG_MAX_TIMES};
    return options->type == RG_BOOL ? RG_OR_AND
                                    : with_sum[rg_operator_of(options->semiring, false)];
}

static rg_status give_units(const placing *job, rg_operand *selection) {
    rg_backend *backend = job->transport->backend;
    rg_type type = job->options->type;
    const rg_csr *block = &selection->matrix.block;
    RG_TRY(rg_operand_convert(job->transport->team, selection, type, backend));
    if (summing_semiring(job->options) != RG_MIN_PLUS || block->nnz == 0)
        return RG_OK;
    return backend->memory->zero(backend, block->values, (size_t)block->nnz * rg_type_bytes(type));
}

static rg_status list_names(const rg_team *team, const rg_matrix *naming, int64_t **names) {
    int64_t count = naming->block.rows;
    if (naming->global_columns)
        return rg_host_clone(count, sizeof **names, naming->global_columns, names, WHAT);
    int32_t *narrow = NULL;
    RG_TRY(rg_host_alloc(count, sizeof **names, names, WHAT));
    RG_TRY(rg_host_alloc(count, sizeof *narrow, &narrow, WHAT));
    rg_status status =
        rg_copy(team->host, narrow, naming->home, naming->block.columns, count, sizeof *narrow);
    for (int64_t q = 0; q < count && status == RG_OK; q++)
        (*names)[q] = narrow[q];
    free(narrow);
    return status;
}

static rg_status make_stand_in(const placing *job, rg_matrix *q) {
    const rg_chain *partial = job->outer->partial;
    const rg_step *last = &partial->steps[partial->count - 2];
    *q =
        (rg_matrix){job->outer->selection.matrix.cols, partial->cols, .type = partial->options.type,
                    .block.cols = last->cols, .home = partial->backend};
    if (last->columns.global)
        RG_TRY(rg_host_clone(last->cols, sizeof(int64_t), last->columns.global, &q->global_columns,
                             WHAT));
    return job->method == RG_OF_USED_COLUMNS
               ? rg_layout_copy(&partial->operands[0].matrix.layout, &q->layout)
               : rg_layout_even(q->rows, partial->team->size, &q->layout);
}

static rg_status prepare_sum(placing *job) {
    rg_outer *outer = job->outer;
    const rg_team *team = job->transport->team;
    RG_TRY(job->method == RG_OF_USED_COLUMNS ? list_names(team, &job->naming, &outer->names)
                                             : rg_outer_select_all(team, &job->layout, outer));
    rg_matrix_release(&job->naming);
    RG_TRY(give_units(job, &outer->selection));
    return make_stand_in(job, &outer->stand_in);
}

static rg_status place_sum(placing *job, rg_chain **chain) {
    rg_outer *outer = job->outer;
    int count = job->count + 2 - outer->partial->count;
    rg_chain_options options = *job->options;
    options.algorithm = RG_FETCH;
    options.partition = RG_PARTITION_GIVEN;
    options.transpose_first = false;
    options.transpose_last &= count > 2;
    options.sums_partial_rows = true;
    job->later[0] = &outer->selection.matrix;
    job->later[1] = &outer->stand_in;
    for (int i = 2; i < count; i++)
        job->later[i] = job->sources[i];
    RG_TRY(rg_chain_place(job->transport, job->later, count, &options, chain));
    (*chain)->steps[0].semiring = summing_semiring(&options);
    (*chain)->options.partition =
        job->options->partition == RG_PARTITION_LOCAL_ROWS      ? RG_PARTITION_LOCAL_ROWS
        : outer->partial->options.partition == RG_PARTITION_NNZ ? RG_PARTITION_NNZ
                                                                : RG_PARTITION_ROWS;
    (*chain)->outer = outer;
    job->outer = NULL;
    return RG_OK;
}

/* The ranks must have agreed, and have again on return. They do before each placing, since one that
 * is over its budget there has them all try again. */
static rg_status place_chains(placing *job, rg_chain **chain) {
    RG_TRY(place_partial(job));
    if (job->method == RG_OF_USED_COLUMNS)
        RG_TRY(rg_operand_place_transposed(job->transport, &job->naming, RG_BOOL, &job->layout,
                                           &job->outer->selection));
    RG_TRY(rg_agree(job->transport->team, prepare_sum(job)));
    return place_sum(job, chain);
}

static rg_status check_room(const rg_chain *chain, const rg_outlook *outlook) {
    const rg_backend *backend = chain->backend;
    rg_type type = chain->options.type;
    int64_t rows = rg_layout_rows(&chain->outer->stand_in.layout, chain->team->rank);
    int64_t room = rg_memory_available(backend) -
                   backend->kernel->workspace_bytes(backend, type, rows, outlook->products);
    room /= RG_ROOM_FOR_PARTIAL_ROWS;
    return rg_agree(chain->team,
                    rg_spend(&room, rg_csr_bytes(type, rows, outlook->partial_entries)));
}

/* Leaves *chain NULL unless outer products pay, and have room to spare. */
static rg_status place_if_better(placing *job, rg_chain **chain) {
    rg_team *team = job->transport->team;
    rg_outer_task task = {job->sources[0], job->sources[1], job->options->type, &job->layout};
    rg_outlook outlook = {0};
    /* One rank sends nothing, so it gains only where it is spared the transpose. That is not worth
     * a complex infinity, which S's unit would give a NaN part. */
    bool dense = job->method == RG_SUMMED_DENSELY;
    rg_algorithm algorithm = dense && !rg_type_is_complex(task.type) ? RG_OUTER : RG_FETCH;
    if (team->size > 1)
        RG_TRY(rg_choose_algorithm(job->transport, &task, &algorithm, &outlook));
    if (algorithm == RG_FETCH)
        return RG_OK;
    if (dense)
        outlook.partial_entries = task.a->cols * task.b->cols;
    job->outer->automatic = true;
    rg_status status = place_chains(job, chain);
    if (status == RG_OK)
        status = check_room(*chain, &outlook);
    if (status == RG_OK)
        return RG_OK;
    rg_chain_release(*chain);
    *chain = NULL;
    team->failure_agreed = status != RG_OVER_BUDGET || team->diverged;
    return team->failure_agreed ? status : RG_OK;
}

static rg_status place(placing *job, rg_chain **chain) {
    rg_team *team = job->transport->team;
    const rg_chain_options *options = job->options;
    int64_t rows = job->sources[0]->cols;
    RG_TRY(rg_outer_check_request(options));
    RG_TRY(rg_chain_check(job->transport->backend, options));
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *job->outer, &job->outer, WHAT));
    RG_TRY(rg_host_alloc(job->count, sizeof(void *), &job->later, WHAT));
    RG_TRY(options->partition == RG_PARTITION_LOCAL_ROWS
               ? rg_layout_of_local_rows(team, options->local_rows, rows, &job->layout)
               : rg_layout_even(rows, team->size, &job->layout));
    if (options->algorithm == RG_EITHER)
        return place_if_better(job, chain);
    RG_TRY(rg_agree(team, RG_OK));
    return place_chains(job, chain);
}

// NOLINTNEXTLINE(misc-no-recursion): the chains that it places are fetched
rg_status rg_outer_place(rg_transport *transport, const rg_matrix *const *operands, int count,
                         const rg_chain_options *options, rg_chain **chain) {
    rg_team *team = transport->team;
    *chain = NULL;
    if (options->algorithm == RG_OUTER || has_choice(operands, count, options)) {
        placing job = {transport, operands, count, options,
                       .method = rg_outer_method(transport, operands, count, options)};
        team->failure_agreed = false;
        rg_status status = place(&job, chain);
        rg_outer_release(job.outer);
        rg_matrix_release(&job.naming);
        free((void *)job.later);
        rg_layout_release(&job.layout);
        if (status != RG_OK)
            return rg_conclude(team, status);
    }
    rg_chain_options fetching = *options;
    fetching.algorithm = RG_FETCH;
    return *chain ? RG_OK : rg_chain_place(transport, operands, count, &fetching, chain);
}

void rg_outer_release(rg_outer *outer) {
    if (!outer)
        return;
    rg_chain_release(outer->partial);
    rg_operand_release(&outer->selection);
    rg_matrix_release(&outer->stand_in);
    free(outer->names);
    free(outer);
}

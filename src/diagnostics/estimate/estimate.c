/* Brings two patterns to rank 0 for a forecast, and words it as JSON. */
#include "diagnostics/estimate/estimate.h"

#include "core/c_locale.h"
#include "core/limits.h"
#include "core/memory.h"
#include "diagnostics/estimate/forecast.h"
#include "dist/multiply/place.h"

#include <jansson.h>
#include <stdlib.h>

/* The answer has a record for each. */
enum { MOST_RANKS = 1 << 20 };

static rg_status check(const rg_matrix *const operands[2], const rg_chain_options *options,
                       rg_machine machine) {
    const rg_matrix *a = operands[0];
    if (machine.ranks < 1 || machine.ranks > MOST_RANKS)
        return rg_fail(RG_BAD_INPUT, "an estimate is for 1 to %d ranks, not %d", MOST_RANKS,
                       machine.ranks);
    if (machine.gpu_bytes < 1)
        return rg_fail(RG_BAD_INPUT, "the size of a GPU must be positive");
    if (rg_most(a->rows, a->cols) > rg_limits.narrow_columns)
        return rg_fail(RG_UNSUPPORTED,
                       "an estimate takes operands of under 2^31 rows, after any transpose");
    return rg_check_semiring(options->semiring, options->type);
}

static rg_status gather(rg_transport *host, rg_operand *operand) {
    rg_layout layout = {0};
    RG_TRY(rg_layout_even(0, host->team->size, &layout));
    for (int rank = 1; rank <= layout.ranks; rank++)
        layout.starts[rank] = operand->matrix.rows;
    rg_status status = rg_operand_repartition(host, operand, &layout);
    rg_operand_drop_routes(operand);
    rg_layout_release(&layout);
    return status;
}

static json_t *describe_ranks(const rg_rank_forecast *per_rank, int ranks, int64_t *busiest) {
    json_t *list = json_array();
    for (const rg_rank_forecast *r = per_rank; r < per_rank + ranks; r++) {
        json_t *record = json_pack(
            "{sI sI sI sI sI sI sI}", "rows", (json_int_t)r->rows, "products",
            (json_int_t)r->products, "nnz", (json_int_t)r->nnz, "rows_fetched",
            (json_int_t)r->rows_fetched, "bytes_fetched", (json_int_t)r->bytes_fetched,
            "peak_bytes", (json_int_t)r->peak_bytes, "budget_bytes", (json_int_t)r->budget_bytes);
        if (json_array_append_new(list, record) != 0) {
            json_decref(list);
            return NULL;
        }
        *busiest = rg_most(*busiest, r->products);
    }
    return list;
}

static rg_status answer(const rg_forecast *f, rg_machine machine, json_int_t cols, char **json) {
    static const char *const partitions[] = {
        [RG_PARTITION_ROWS] = "rows", [RG_PARTITION_NNZ] = "nnz", [RG_PARTITION_FLOPS] = "flops"};
    rg_status status = RG_OK;
    rg_rank_forecast *per_rank = NULL;
    rg_partition partition = RG_PARTITION_ROWS;
    int fewest = 0;
    RG_CHECK(rg_host_alloc(machine.ranks, sizeof *per_rank, &per_rank, "the estimate"));
    RG_CHECK(rg_forecast_ranks(f, machine.ranks, per_rank, &partition));
    RG_CHECK(rg_forecast_fewest(f, machine.budget_bytes, &fewest));

    int64_t busiest = 0;
    json_t *list = describe_ranks(per_rank, machine.ranks, &busiest);
    json_int_t rows = f->a.rows;
    json_int_t products = f->products[rows], nnz = f->entries[rows];
    json_int_t bytes = rg_csr_bytes(f->type, rows, nnz);
    double imbalance = products > 0 ? (double)busiest * machine.ranks / (double)products : 1;
    json_t *all =
        json_pack("{si sI sI ss sI sI sI si ss sf sI so so}", "schema", 1, "rows", rows, "cols",
                  cols, "type", rg_type_name(f->type), "products", products, "nnz", nnz,
                  "result_bytes", bytes, "ranks", machine.ranks, "partition", partitions[partition],
                  "imbalance", imbalance, "gpu_bytes", (json_int_t)machine.gpu_bytes, "fewest_gpus",
                  fewest > 0 ? json_integer(fewest) : json_null(), "per_rank", list);
    locale_t callers = rg_enter_c_locale();
    *json = all ? json_dumps(all, 0) : NULL;
    rg_leave_c_locale(callers);
    json_decref(all);
    if (!*json)
        status = rg_fail(RG_NO_MEMORY, "out of memory for the estimate's text");
done:
    free(per_rank);
    return status;
}

rg_status rg_estimate(rg_team *team, const rg_matrix *const operands[2],
                      const rg_chain_options *options, rg_machine machine, char **json) {
    rg_chain_options patterns = {RG_BOOL, RG_OR_AND, RG_PARTITION_GIVEN, options->transpose_first,
                                 .transpose_last = options->transpose_last};
    rg_forecast f = {.host = team->host, .type = options->type, .partition = options->partition};
    rg_status status = RG_OK;
    rg_transport *host = NULL;
    rg_chain *chain = NULL;
    team->failure_agreed = false;
    RG_CHECK(check(operands, options, machine));
    RG_CHECK(rg_agree(team, rg_mpi_transport_open(team, team->host, false, &host)));
    RG_CHECK(rg_chain_place(host, operands, 2, &patterns, &chain));
    f.same = chain->operands[1].twin;
    for (int i = 0; i < 2 - f.same; i++)
        RG_CHECK(gather(host, &chain->operands[i]));
    if (team->rank == 0) {
        f.a = chain->operands[0].matrix.block;
        f.b = rg_operand_matrix(&chain->operands[1])->block;
        RG_CHECK(rg_forecast_rows(&f));
        RG_CHECK(answer(&f, machine, chain->cols, json));
    }
done:
    rg_forecast_release(&f);
    rg_chain_release(chain);
    if (host)
        host->close(host);
    return rg_conclude(team, status);
}

/* Brings two patterns to rank 0 for dist/estimate.h, and words its answer as JSON. */
#include "dist/estimate.h"
#include "api/product.h"
#include "api/setup.h"
#include "core/c_locale.h"
#include "core/limits.h"
#include "core/memory.h"
#include "dist/operand.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

/* The answer has a record for each. */
enum { MOST_RANKS = 1 << 20 };

typedef struct question {
    rowgemm_context *context;
    const rg_matrix *operands[2];
    const rowgemm_options *options;
    int ranks;
    int64_t gpu_bytes;
} question;

static int64_t extent(const rg_matrix *matrix, bool columns) {
    return columns ? matrix->cols : matrix->rows;
}

static rg_status check(const question *q, rg_type type) {
    bool transpose_a = q->options->transpose_a, transpose_b = q->options->transpose_b;
    int64_t a[] = {extent(q->operands[0], transpose_a), extent(q->operands[0], !transpose_a)};
    int64_t b[] = {extent(q->operands[1], transpose_b), extent(q->operands[1], !transpose_b)};
    rg_semiring semiring = (rg_semiring)q->options->semiring;
    if (q->context->backend->on_device)
        return rg_fail(RG_UNSUPPORTED, "an estimate needs a context with the cpu backend");
    if (q->ranks < 1 || q->ranks > MOST_RANKS)
        return rg_fail(RG_BAD_INPUT, "an estimate is for 1 to %d ranks, not %d", MOST_RANKS,
                       q->ranks);
    if (q->gpu_bytes < 1)
        return rg_fail(RG_BAD_INPUT, "the size of a GPU must be positive");
    if (a[1] != b[0])
        return rg_fail(RG_BAD_INPUT,
                       "the shapes do not match: %" PRId64 " x %" PRId64 " times %" PRId64
                       " x %" PRId64,
                       a[0], a[1], b[0], b[1]);
    RG_TRY(rg_check_semiring(semiring, type));
    if (a[0] > INT32_MAX || a[1] > rg_limits.narrow_columns)
        return rg_fail(RG_UNSUPPORTED,
                       "an estimate takes operands of under 2^31 rows, after any transpose");
    return RG_OK;
}

static rg_status gather_pattern(rg_transport *host, const rg_matrix *matrix, bool transposed,
                                rg_operand *operand) {
    rg_team *team = host->team;
    rg_operand_borrow(operand, matrix);
    RG_TRY(rg_operand_convert(team, operand, RG_BOOL));
    if (transposed)
        RG_TRY(rg_operand_transpose(host, operand));
    int64_t *starts = NULL;
    RG_TRY(rg_host_alloc(team->size + 1, sizeof *starts, &starts, "row blocks"));
    for (int rank = 0; rank <= team->size; rank++)
        starts[rank] = rank == 0 ? 0 : operand->matrix.rows;
    rg_status status = rg_operand_repartition(host, operand, starts);
    rg_operand_drop_routes(operand);
    free(starts);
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
        *busiest = r->products > *busiest ? r->products : *busiest;
    }
    return list;
}

/* The driver and a CUDA context take their part before a job sees any. */
static int64_t budget_of_idle_gpu(int64_t bytes) {
    static const int64_t most_taken = INT64_C(1) << 30;
    return rg_gpu_budget(bytes - (bytes / 16 < most_taken ? bytes / 16 : most_taken));
}

static rg_status answer(const question *q, const rg_forecast *f, char **json) {
    static const char *const partitions[] = {
        [RG_PARTITION_ROWS] = "rows", [RG_PARTITION_NNZ] = "nnz", [RG_PARTITION_FLOPS] = "flops"};
    rg_status status = RG_OK;
    rg_rank_forecast *per_rank = NULL;
    rg_partition partition = RG_PARTITION_ROWS;
    int fewest = 0;
    RG_CHECK(rg_host_alloc(q->ranks, sizeof *per_rank, &per_rank, "the estimate"));
    RG_CHECK(rg_forecast_ranks(f, q->ranks, per_rank, &partition));
    RG_CHECK(rg_forecast_fewest(f, budget_of_idle_gpu(q->gpu_bytes), &fewest));

    int64_t busiest = 0;
    json_t *list = describe_ranks(per_rank, q->ranks, &busiest);
    json_int_t rows = f->a.rows, cols = extent(q->operands[1], !q->options->transpose_b);
    json_int_t products = f->products[rows], nnz = f->entries[rows];
    json_int_t bytes = (rows + 1) * (json_int_t)sizeof(int64_t) +
                       nnz * (json_int_t)(sizeof(int32_t) + rg_type_bytes(f->type));
    double imbalance = products > 0 ? (double)busiest * q->ranks / (double)products : 1;
    json_t *all =
        json_pack("{si sI sI ss sI sI sI si ss sf sI so so}", "schema", 1, "rows", rows, "cols",
                  cols, "type", rg_type_name(f->type), "products", products, "nnz", nnz,
                  "result_bytes", bytes, "ranks", q->ranks, "partition", partitions[partition],
                  "imbalance", imbalance, "gpu_bytes", (json_int_t)q->gpu_bytes, "fewest_gpus",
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

static rg_status estimate(const question *q, char **json) {
    static const rg_partition partitions[] = {RG_PARTITION_ROWS, RG_PARTITION_NNZ,
                                              RG_PARTITION_FLOPS};
    const rowgemm_options *options = q->options;
    rg_status status = RG_OK;
    rg_transport *host = NULL;
    rg_operand a = {0}, b = {0};
    rg_forecast f = {.same = q->operands[0] == q->operands[1] &&
                             options->transpose_a == options->transpose_b,
                     .partition = options->partition == RG_AUTO ? RG_PARTITION_AUTO
                                                                : partitions[options->partition]};
    RG_CHECK(rg_product_type(q->context, q->operands, 2, options, &f.type));
    RG_CHECK(check(q, f.type));
    RG_CHECK(rg_mpi_transport_open(&q->context->team, NULL, false, &host));
    RG_CHECK(gather_pattern(host, q->operands[0], options->transpose_a, &a));
    if (!f.same)
        RG_CHECK(gather_pattern(host, q->operands[1], options->transpose_b, &b));
    if (q->context->team.rank == 0) {
        f.a = a.matrix.block;
        f.b = f.same ? a.matrix.block : b.matrix.block;
        RG_CHECK(rg_forecast_rows(q->context->backend, &f));
        RG_CHECK(answer(q, &f, json));
    }
done:
    rg_forecast_release(&f);
    rg_operand_release(&a);
    rg_operand_release(&b);
    if (host)
        host->close(host);
    return status;
}

rowgemm_status rowgemm_estimate(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, int ranks, int64_t gpu_bytes,
                                char **json) {
    rowgemm_matrix *operands[] = {a, b};
    rowgemm_context *context = rg_context_of(2, operands, NULL);
    if (json)
        *json = NULL;
    if (!context)
        return rg_refuse_call(NULL, "every operand");
    RG_ENTER(context, json ? NULL : "the place for the text");
    question q = {context, {NULL, NULL}, rg_options_or_defaults(options), ranks, gpu_bytes};
    int64_t machine[] = {ranks, gpu_bytes};
    rg_require_alike(&context->team, RG_ARGUMENT_OPTIONS, machine, sizeof machine);
    rg_require_same_options(context, options);
    rg_status status = rg_agree(&context->team, rg_list_operands(context, 2, operands, q.operands));
    if (status != RG_OK)
        return rg_outcome(context, status);
    rg_phase_begin(context, "estimate");
    context->team.failure_agreed = false;
    status = rg_conclude(&context->team, estimate(&q, json));
    rg_phase_end();
    if (status != RG_OK) {
        free(*json);
        *json = NULL;
    }
    return rg_outcome(context, status);
}

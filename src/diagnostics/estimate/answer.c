/* Makes a forecast for each rank count, and words them as JSON. */
#include "diagnostics/estimate/estimate.h"

#include <stdlib.h>

static const char *const TIME_PARTS[RG_TIME_PARTS] = {[RG_TIME_COMPUTE] = "compute",
                                                      [RG_TIME_IMBALANCE] = "imbalance",
                                                      [RG_TIME_NETWORK] = "network",
                                                      [RG_TIME_LINKS] = "links",
                                                      [RG_TIME_LATENCY] = "latency"};

static rg_status check_stored(int failures) {
    return failures ? rg_fail(RG_NO_MEMORY, "out of memory for the estimate's text") : RG_OK;
}

/* These return 1 if memory ran out. */
static int put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) != 0;
}

static int put_rank(json_t *record, const rg_rank_forecast *r) {
    return put(record, "rows_fetched", json_integer(r->rows_fetched)) +
           put(record, "bytes_fetched", json_integer(r->bytes_fetched)) +
           put(record, "bytes_sent", json_integer(r->bytes_sent)) +
           put(record, "peers", json_integer(r->peers)) +
           put(record, "peak_bytes", json_integer(r->peak_bytes)) +
           put(record, "budget_bytes", json_integer(r->budget_bytes));
}

static int put_ranks(json_t *answer, const rg_run_forecast *run) {
    json_t *list = json_array();
    int failures = 0;
    for (const rg_rank_forecast *r = run->per_rank; r < run->per_rank + run->ranks; r++) {
        json_t *record = json_pack("{sI sI sI}", "rows", (json_int_t)r->rows, "products",
                                   (json_int_t)r->products, "nnz", (json_int_t)r->nnz);
        failures += put_rank(record, r);
        failures += json_array_append_new(list, record) != 0;
    }
    return failures + put(answer, "per_rank", list);
}

static int put_time(json_t *record, const rg_run_forecast *run) {
    json_t *parts = json_object();
    double seconds = 0;
    int limit = 0, failures = 0;
    for (int part = 0; part < RG_TIME_PARTS; part++) {
        seconds += run->seconds[part];
        limit = run->seconds[part] > run->seconds[limit] ? part : limit;
        failures += put(parts, TIME_PARTS[part], json_real(run->seconds[part]));
    }
    return failures + put(record, "seconds", json_real(seconds)) +
           put(record, "limit", json_string(TIME_PARTS[limit])) +
           put(record, "seconds_by_part", parts) +
           put(record, "moving_seconds", json_real(run->moving_seconds));
}

static int put_run(json_t *record, const rg_run_forecast *run, int64_t budget_bytes) {
    static const char *const partitions[] = {
        [RG_PARTITION_ROWS] = "rows", [RG_PARTITION_NNZ] = "nnz", [RG_PARTITION_FLOPS] = "flops"};
    rg_rank_forecast all = {0};
    int64_t busiest = 0;
    for (const rg_rank_forecast *r = run->per_rank; r < run->per_rank + run->ranks; r++) {
        all.products += r->products;
        all.rows_fetched += r->rows_fetched;
        all.bytes_fetched += r->bytes_fetched;
        all.bytes_sent += r->bytes_sent;
        all.peers = rg_most(all.peers, r->peers);
        all.peak_bytes = rg_most(all.peak_bytes, r->peak_bytes);
        all.budget_bytes = rg_most(all.budget_bytes, r->budget_bytes);
        busiest = rg_most(busiest, r->products);
    }
    double imbalance = all.products > 0 ? (double)busiest * run->ranks / (double)all.products : 1;
    int failures = put(record, "ranks", json_integer(run->ranks));
    failures += put(record, "hosts", json_integer((run->ranks - 1) / run->ranks_per_host + 1));
    failures += put(record, "algorithm", json_string(run->outer ? "outer" : "fetch"));
    failures += put(record, "partition", json_string(partitions[run->partition]));
    failures += put(record, "imbalance", json_real(imbalance));
    failures += put_rank(record, &all);
    failures += put(record, "bytes_between_hosts", json_integer(run->bytes_between_hosts));
    failures += put(record, "one_batch", json_boolean(all.budget_bytes <= budget_bytes));
    return failures + (run->machine ? put_time(record, run) : 0);
}

/* The first run's keys stand in the answer itself too, with its ranks. */
static rg_status add_run(const rg_forecast *f, const rg_question *question, int index,
                         json_t *answer) {
    rg_run_forecast run = {question->ranks[index], question->ranks_per_host,
                           .machine = question->machine};
    rg_status status = rg_forecast_run(f, &run);
    if (status == RG_OK) {
        json_t *record = json_object();
        int failures = put_run(record, &run, question->budget_bytes);
        if (index == 0)
            failures += (json_object_update(answer, record) != 0) + put_ranks(answer, &run);
        failures += json_array_append_new(json_object_get(answer, "runs"), record) != 0;
        status = check_stored(failures);
    }
    free(run.per_rank);
    return status;
}

static json_t *describe_product(const rg_forecast *f, const rg_question *question, int fewest) {
    json_int_t rows = f->operands[0].rows.rows, nnz = rg_forecast_between(f, RG_KEPT, 0, rows);
    json_int_t products = 0, right_rows = 0;
    bool sampled = false;
    for (int i = 0; i < f->count; i++)
        sampled |= f->operands[i].rows.generator.kind != NULL;
    for (int step = 0; step < f->count - 1; step++) {
        products += rg_forecast_between(f, rg_figure_of_step(RG_PRODUCTS, step), 0, rows);
        right_rows += f->operands[step + 1].rows.rows;
    }
    return json_pack(
        "{si sI sI ss sI sI sI sb sI sb si sI so so s[]}", "schema", 1, "rows", rows, "cols",
        (json_int_t)f->operands[f->count - 1].rows.cols, "type", rg_type_name(f->options.type),
        "products", products, "nnz", nnz, "result_bytes",
        (json_int_t)rg_csr_bytes(f->options.type, rows, nnz), "sampled", sampled, "right_rows",
        right_rows, "reordered", question->reordered, "ranks_per_host", question->ranks_per_host,
        "gpu_bytes", (json_int_t)question->gpu_bytes, "fewest_gpus",
        fewest > 0 ? json_integer(fewest) : json_null(), "machine",
        question->machine ? rg_machine_describe(question->machine, NULL) : json_null(), "runs");
}

rg_status rg_answer(const rg_forecast *f, const rg_question *question, char **json) {
    int fewest = 0;
    RG_TRY(rg_forecast_fewest(f, question->budget_bytes, &fewest));
    json_t *answer = describe_product(f, question, fewest);
    rg_status status = RG_OK;
    for (int i = 0; i < question->count && status == RG_OK; i++)
        status = add_run(f, question, i, answer);
    if (status == RG_OK)
        return rg_dump_json(answer, 0, json);
    json_decref(answer);
    return status;
}

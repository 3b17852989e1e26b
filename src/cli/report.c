/* Gathers the ranks' figures into the report. docs/command.md lists its keys. */
#include "cli/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Not getrusage, whose figure includes the process that started this one. */
static int64_t max_resident_bytes(void) {
    FILE *file = fopen("/proc/self/status", "r");
    if (!file)
        return 0;
    char line[256];
    int64_t bytes = 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "VmHWM:", 6) == 0)
            bytes = 1024 * strtoll(line + 6, NULL, 10);
    (void)fclose(file);
    return bytes;
}

static void put_integer(json_t *object, const char *key, int64_t value) {
    (void)json_object_set_new(object, key, json_integer(value));
}

static void put_real(json_t *object, const char *key, double value) {
    (void)json_object_set_new(object, key, json_real(value));
}

static void put_text(json_t *object, const char *key, const char *value) {
    (void)json_object_set_new(object, key, cli_json_text(value));
}

static json_t *put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0 ? value : NULL;
}

static json_t *describe_rank(const rowgemm_context *context, const cli_run *median) {
    const rowgemm_setup *setup = rowgemm_context_setup(context);
    const rowgemm_statistics *statistics = rowgemm_context_statistics(context);
    json_t *rank = json_object();
    put_integer(rank, "rank", setup->rank);
    put_text(rank, "host", setup->host);
    put_text(rank, "gpu", setup->gpu_name);
    put_text(rank, "gpu_uuid", setup->gpu_uuid);
    put(rank, "device", setup->device < 0 ? json_null() : json_integer(setup->device));
    put_integer(rank, "cores", setup->cores);
    put_integer(rank, "threads", setup->threads);
    put(rank, "shared_gpu", json_boolean(setup->gpu_ranks > 1));
    put(rank, "shared_cores", json_boolean(setup->shares_cores));
    put_integer(rank, "products", statistics->products);
    put_integer(rank, "nnz", statistics->local_nnz);
    put_integer(rank, "batches", statistics->batches);
    put_integer(rank, "rows_fetched", statistics->rows_fetched);
    put_integer(rank, "bytes_fetched", statistics->bytes_fetched);
    put_integer(rank, "bytes_sent", statistics->bytes_sent);
    json_t *peers = put(rank, "sent_to", json_object());
    for (int i = 0; i < statistics->peer_count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", statistics->peers[i].rank);
        put_integer(peers, name, statistics->peers[i].bytes);
    }
    put_integer(rank, "budget_bytes", setup->budget_bytes);
    put_integer(rank, "peak_bytes", statistics->peak_bytes);
    put(rank, "pool_peak_bytes",
        setup->device < 0 ? json_null() : json_integer(statistics->pool_peak_bytes));
    put_integer(rank, "max_resident_bytes", max_resident_bytes());
    json_t *phases = put(rank, "phases", json_object());
    for (int i = 0; i < statistics->phase_count && i < CLI_MAX_PHASES; i++)
        put_real(phases, statistics->phases[i].name, median->phase_seconds[i]);
    json_t *kernels = put(rank, "kernels", json_object());
    for (int i = 0; i < statistics->kernel_count; i++)
        put_integer(kernels, statistics->kernels[i].name, statistics->kernels[i].rows);
    return rank;
}

/* Collective. Appends every rank's `mine` to rank 0's `all`. */
static rowgemm_status gather(const cli_request *request, const json_t *mine, json_t *all) {
    size_t length = json_dumpb(mine, NULL, 0, JSON_COMPACT);
    int slot = (int)length + 1;
    CLI_TRY(cli_combine(&slot, 1, MPI_INT, MPI_MAX));
    int count = request->rank == 0 ? request->ranks : 0;
    char *texts = calloc((size_t)count + 1, (size_t)slot);
    rowgemm_status status = cli_agree_allocated(texts && length > 0, "the report");
    if (status == ROWGEMM_OK && texts) {
        (void)json_dumpb(mine, texts, length, JSON_COMPACT);
        status = cli_gather(texts, slot, texts + slot);
    }
    if (status == ROWGEMM_OK && texts) {
        for (size_t rank = 1; rank <= (size_t)count; rank++)
            (void)json_array_append_new(all, json_loads(texts + rank * (size_t)slot, 0, NULL));
        status = cli_agree_allocated(json_array_size(all) == (size_t)count, "the report");
    }
    free(texts);
    return status;
}

typedef struct spread {
    double least, sum, most;
    int64_t whole_sum, whole_most;
} spread;

/* Of a figure over the ranks; `group` is the object that it is in, or NULL. */
static spread over_ranks(const json_t *ranks, const char *group, const char *key) {
    spread all = {.least = INFINITY};
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i);
        const json_t *value = json_object_get(group ? json_object_get(rank, group) : rank, key);
        double real = json_number_value(value);
        int64_t whole = json_integer_value(value) + json_is_true(value);
        all = (spread){fmin(all.least, real), all.sum + real, fmax(all.most, real),
                       all.whole_sum + whole, whole > all.whole_most ? whole : all.whole_most};
    }
    return all;
}

static void add_totals(json_t *report, const json_t *ranks) {
    double count = (double)json_array_size(ranks);
    spread products = over_ranks(ranks, NULL, "products");
    put_integer(report, "products", products.whole_sum);
    put_real(report, "imbalance", products.sum > 0 ? products.most * count / products.sum : 1);
    put_integer(report, "batches", over_ranks(ranks, NULL, "batches").whole_most);
    put_integer(report, "rows_fetched", over_ranks(ranks, NULL, "rows_fetched").whole_sum);
    put_integer(report, "bytes_fetched", over_ranks(ranks, NULL, "bytes_fetched").whole_sum);
    put_integer(report, "peak_bytes", over_ranks(ranks, NULL, "peak_bytes").whole_most);
    put(report, "shared_gpu", json_boolean(over_ranks(ranks, NULL, "shared_gpu").whole_most));
    put(report, "shared_cores", json_boolean(over_ranks(ranks, NULL, "shared_cores").whole_most));

    const char *name = NULL;
    json_t *value = NULL;
    json_t *phases = put(report, "phases", json_object());
    json_object_foreach(json_object_get(json_array_get(ranks, 0), "phases"), name, value) {
        spread seconds = over_ranks(ranks, "phases", name);
        put(phases, name,
            json_pack("{sfsfsf}", "min", seconds.least, "mean", seconds.sum / count, "max",
                      seconds.most));
    }
    json_t *kernels = put(report, "kernels", json_object());
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_object_foreach(json_object_get(json_array_get(ranks, i), "kernels"), name, value) {
            put_integer(kernels, name,
                        json_integer_value(json_object_get(kernels, name)) +
                            json_integer_value(value));
        }
    }
}

static void add_job(json_t *report, const cli_request *request, const rowgemm_context *context) {
    const rowgemm_setup *setup = rowgemm_context_setup(context);
    const rowgemm_statistics *statistics = rowgemm_context_statistics(context);
    put_integer(report, "schema", 1);
    put_text(report, "command", request->command_line);
    put(report, "operands", cli_operand_names(request, request->operand_count));
    json_t *options = put(report, "options", json_object());
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(request->settings, name, value) {
        put_text(options, name, json_string_value(value));
    }
    json_t *versions = put(report, "versions", json_object());
    const rowgemm_component *component = NULL;
    for (int i = 0; (component = rowgemm_component_at(i)); i++)
        put_text(versions, component->name, component->version);
    int driver = setup->driver_version;
    put(versions, "cuda_driver",
        driver ? json_sprintf("%d.%d", driver / 1000, driver % 1000 / 10) : json_null());

    put_integer(report, "ranks", setup->ranks);
    put_text(report, "backend", setup->backend);
    put_text(report, "fallback_reason", setup->fallback_reason);
    put_text(report, "transport", setup->transport);
    put_text(report, "transport_reason", setup->transport_reason);
    put_text(report, "algorithm", statistics->algorithm);
    put_text(report, "partition", statistics->partition);
    put_text(report, "type", statistics->type);
    put_text(report, "semiring", statistics->semiring);
    put_integer(report, "rows", statistics->rows);
    put_integer(report, "cols", statistics->cols);
    put_integer(report, "nnz", statistics->nnz);
    put_integer(report, "rows_resumed", statistics->rows_resumed);
    put_integer(report, "bytes_between_hosts", statistics->bytes_between_hosts);
    put(report, "verify",
        cli_switch(request, "verify")
            ? json_pack("{sIsIsb}", "rows_projected", (json_int_t)statistics->rows_projected,
                        "rows_recomputed", (json_int_t)statistics->rows_recomputed,
                        "values_checked", !statistics->values_unchecked)
            : json_null());
}

static int by_seconds(const void *left, const void *right) {
    double difference = ((const cli_run *)left)->seconds - ((const cli_run *)right)->seconds;
    return (difference > 0) - (difference < 0);
}

/* Returns the run whose phases are reported: the median one, or the faster of two. */
static const cli_run *add_timings(json_t *report, cli_timings *timings) {
    cli_run *runs = timings->runs;
    int count = timings->run_count;
    json_t *each = put(report, "repeat_seconds", json_array());
    for (int i = 0; i < count; i++)
        (void)json_array_append_new(each, json_real(runs[i].seconds));
    qsort(runs, (size_t)count, sizeof *runs, by_seconds);
    put_real(report, "multiply_seconds",
             (runs[(count - 1) / 2].seconds + runs[count / 2].seconds) / 2);
    put_real(report, "start_seconds", timings->start_seconds);
    put_real(report, "read_seconds", timings->read_seconds);
    put_real(report, "prepare_seconds", timings->prepare_seconds);
    put_real(report, "write_seconds", timings->write_seconds);
    put_real(report, "total_seconds", timings->total_seconds);
    return &runs[(count - 1) / 2];
}

rowgemm_status cli_build_report(const cli_request *request, const rowgemm_context *context,
                                json_t *inputs, cli_timings *timings, json_t **report) {
    *report = json_object();
    add_job(*report, request, context);
    put_real(*report, "launch_seconds", request->launch_seconds);
    put(*report, "inputs", json_incref(inputs));
    put(*report, "warnings", cli_warnings());
    json_t *mine = describe_rank(context, add_timings(*report, timings));
    json_t *ranks = json_array();
    rowgemm_status status = gather(request, *report ? mine : NULL, ranks);
    json_decref(mine);
    add_totals(*report, ranks);
    put(*report, "per_rank", ranks);
    return status;
}

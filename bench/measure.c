/* Times the products that a script lists, all in one process, and prints a line of JSON for each.
 * The script is a JSON array of steps, which harness.py writes:
 *
 *   {"context": {OPTIONS}}
 *   {"case": NAME, "operands": [A, B]}
 *   {"variant": NAME, "repeat": N, "options": {OPTIONS}, "mask": BOOL, "plan": BOOL}
 *   {"variant": NAME, "repeat": N, "peer": ALGORITHM}
 *
 * A step that fails prints its message as "error", and the script goes on. */
#include "peer.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

typedef struct bench {
    rowgemm_context *context;
    const char *name;
    rowgemm_matrix *operands[2]; /* the same handle twice if the names are equal */
    const char *peer;
    bool peer_loaded;
} bench;

/* One way of computing the product. */
typedef struct variant {
    const char *peer_algorithm;
    rowgemm_product *product;
    rowgemm_plan *plan;
    rowgemm_matrix *resident[2];
    peer_result latest;
} variant;

static const char *text(const json_t *step, const char *key) {
    return json_string_value(json_object_get(step, key));
}

static bool flag(const json_t *step, const char *key) {
    return json_is_true(json_object_get(step, key));
}

static rowgemm_status make_options(json_t *settings, rowgemm_options **options) {
    const char *name = NULL;
    json_t *value = NULL;
    rowgemm_status status = rowgemm_options_create(options);
    json_object_foreach(settings, name, value) {
        if (status == ROWGEMM_OK)
            status = rowgemm_options_set(*options, name, json_string_value(value));
    }
    return rowgemm_agree(MPI_COMM_WORLD, status);
}

static void destroy_pair(rowgemm_matrix *pair[2]) {
    if (pair[1] != pair[0])
        rowgemm_matrix_destroy(pair[1]);
    rowgemm_matrix_destroy(pair[0]);
    pair[0] = pair[1] = NULL;
}

static void drop_operands(bench *state) {
    if (state->peer_loaded)
        peer_unload();
    state->peer_loaded = false;
    destroy_pair(state->operands);
}

static rowgemm_status open_context(bench *state, json_t *settings) {
    rowgemm_options *options = NULL;
    drop_operands(state);
    rowgemm_context_destroy(state->context);
    state->context = NULL;
    state->name = NULL;
    rowgemm_status status = make_options(settings, &options);
    if (status == ROWGEMM_OK)
        status = rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &state->context);
    rowgemm_options_destroy(options);
    return status;
}

static rowgemm_status read_operands(bench *state, json_t *step) {
    const char *a = NULL, *b = NULL;
    drop_operands(state);
    if (json_unpack(step, "{s:s, s:[ss]}", "case", &state->name, "operands", &a, &b) != 0)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "a case needs a name and two operands");
    rowgemm_status status = rowgemm_matrix_read(state->context, a, &state->operands[0]);
    if (status == ROWGEMM_OK && strcmp(a, b) != 0)
        return rowgemm_matrix_read(state->context, b, &state->operands[1]);
    state->operands[1] = state->operands[0];
    return status;
}

static rowgemm_status start_peer(bench *state) {
    if (!state->peer)
        state->peer = peer_open(rowgemm_context_setup(state->context)->threads);
    if (state->peer && !state->peer_loaded)
        state->peer_loaded = peer_load(state->operands[0], state->operands[1]);
    return state->peer_loaded ? ROWGEMM_OK
                              : rowgemm_fail(ROWGEMM_UNSUPPORTED, "no peer took the operands");
}

/* Puts the operands in backend memory, where a solver would keep them. */
static rowgemm_status make_resident(const bench *state, variant *way) {
    rowgemm_location place =
        rowgemm_context_setup(state->context)->device >= 0 ? ROWGEMM_DEVICE : ROWGEMM_HOST;
    rowgemm_status status = rowgemm_matrix_copy(state->operands[0], place, &way->resident[0]);
    if (state->operands[1] == state->operands[0])
        way->resident[1] = way->resident[0];
    else if (status == ROWGEMM_OK)
        status = rowgemm_matrix_copy(state->operands[1], place, &way->resident[1]);
    return status;
}

static rowgemm_status start_variant(bench *state, json_t *step, variant *way) {
    if (way->peer_algorithm)
        return start_peer(state);
    rowgemm_options *options = NULL;
    rowgemm_matrix *mask = flag(step, "mask") ? state->operands[0] : NULL;
    rowgemm_status status = make_options(json_object_get(step, "options"), &options);
    if (status == ROWGEMM_OK)
        status = flag(step, "plan")
                     ? make_resident(state, way)
                     : rowgemm_prepare(2, state->operands, mask, options, &way->product);
    if (status == ROWGEMM_OK && flag(step, "plan"))
        status = rowgemm_plan_create(2, way->resident, NULL, options, &way->plan);
    rowgemm_options_destroy(options);
    return status;
}

static rowgemm_status run_once(const bench *state, variant *way, double *slowest) {
    rowgemm_status status = ROWGEMM_OK;
    rowgemm_matrix *c = NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    if (!way->peer_algorithm) {
        status = way->plan ? rowgemm_plan_multiply(way->plan, way->resident, &c)
                           : rowgemm_product_time(way->product);
        way->latest.seconds = rowgemm_context_statistics(state->context)->seconds;
    } else if (!peer_multiply(way->peer_algorithm, &way->latest)) {
        status = rowgemm_fail(ROWGEMM_UNSUPPORTED, "the peer's multiply failed");
    }
    MPI_Allreduce(&way->latest.seconds, slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return rowgemm_agree(MPI_COMM_WORLD, status);
}

static json_int_t over_ranks(int64_t value, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, operation, MPI_COMM_WORLD);
    return value;
}

/* The phases and kernels are rank 0's, in its last run. */
static json_t *describe_product(const bench *state) {
    const rowgemm_statistics *latest = rowgemm_context_statistics(state->context);
    const rowgemm_setup *setup = rowgemm_context_setup(state->context);
    json_t *phases = json_object(), *kernels = json_object();
    for (int i = 0; i < latest->phase_count; i++)
        json_object_set_new(phases, latest->phases[i].name, json_real(latest->phases[i].seconds));
    for (int i = 0; i < latest->kernel_count; i++)
        json_object_set_new(kernels, latest->kernels[i].name,
                            json_integer(latest->kernels[i].rows));
    json_int_t products = over_ranks(latest->products, MPI_SUM);
    json_int_t peak_bytes = over_ranks(latest->peak_bytes, MPI_MAX);
    json_int_t rows = latest->rows, inner = rowgemm_matrix_rows(state->operands[1]);
    json_int_t nnz_a = rowgemm_matrix_nnz(state->operands[0]);
    json_int_t nnz_b = rowgemm_matrix_nnz(state->operands[1]), nnz = latest->nnz;
    return json_pack("{s:s, s:s?, s:i, s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:o, s:o}",
                     "backend", setup->backend, "gpu", setup->gpu_name, "threads", setup->threads,
                     "shares_cores", setup->shares_cores, "rows", rows, "inner", inner, "nnz_a",
                     nnz_a, "nnz_b", nnz_b, "nnz", nnz, "products", products, "peak_bytes",
                     peak_bytes, "batches", (json_int_t)latest->batches, "phases", phases,
                     "kernels", kernels);
}

/* Like the command, it warms up first if there are several runs. */
static rowgemm_status measure(bench *state, json_t *step, json_t **line) {
    variant way = {.peer_algorithm = text(step, "peer")};
    json_int_t repeat = json_integer_value(json_object_get(step, "repeat"));
    json_t *runs = json_array();
    rowgemm_status status = start_variant(state, step, &way);
    for (json_int_t run = repeat > 1 ? -1 : 0; run < repeat && status == ROWGEMM_OK; run++) {
        double seconds = 0;
        status = run_once(state, &way, &seconds);
        if (run >= 0)
            json_array_append_new(runs, json_real(seconds));
    }
    if (status == ROWGEMM_OK) {
        *line = way.peer_algorithm ? json_pack("{s:s, s:I}", "peer", state->peer, "nnz",
                                               (json_int_t)way.latest.nnz)
                                   : describe_product(state);
        json_object_set(*line, "seconds", runs);
    }
    json_decref(runs);
    rowgemm_product_destroy(way.product);
    rowgemm_plan_destroy(way.plan);
    destroy_pair(way.resident);
    return status;
}

static void take_step(bench *state, json_t *step, int rank) {
    rowgemm_status status = ROWGEMM_OK;
    json_t *line = NULL;
    if (json_object_get(step, "context"))
        status = open_context(state, json_object_get(step, "context"));
    else if (state->context && text(step, "case"))
        status = read_operands(state, step);
    else if (state->operands[1])
        status = measure(state, step, &line);
    if (status != ROWGEMM_OK)
        line = json_pack("{s:s?}", "error", rowgemm_message());
    if (line && rank == 0) {
        json_object_set_new(line, "case", json_string(state->name));
        json_object_set(line, "variant", json_object_get(step, "variant"));
        (void)json_dumpf(line, stdout, 0);
        (void)puts("");
        (void)fflush(stdout);
    }
    json_decref(line);
}

int main(int argc, char **argv) {
    json_error_t error = {.text = "usage: measure SCRIPT.json"};
    json_t *script = argc == 2 ? json_load_file(argv[1], 0, &error) : NULL;
    if (!script) {
        (void)fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    int provided = 0, rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    bench state = {0};
    for (size_t i = 0; i < json_array_size(script); i++)
        take_step(&state, json_array_get(script, i), rank);
    drop_operands(&state);
    if (state.peer)
        peer_close();
    rowgemm_context_destroy(state.context);
    json_decref(script);
    MPI_Finalize();
    return 0;
}

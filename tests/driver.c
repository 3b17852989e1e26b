/* Runs a list of jobs through the public API in one MPI launch, for tests/harness.py.
 *
 *     driver FOLDER FIRST_JOB
 *
 * It reads jobs.json and the arrays in inputs.bin there. Each rank appends a line for each job to
 * RANK.jsonl, and its blocks of the results to RANK.bin. */
#include "api/handles.h"
#include "hooks/hooks.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rowgemm_status tried = (call);                                                             \
        if (tried != ROWGEMM_OK)                                                                   \
            return tried;                                                                          \
    } while (0)

enum { MAX_OPERANDS = 8 };

static int rank;
static char *inputs;
static size_t input_bytes;
static FILE *records, *blocks;
static rowgemm_context *context;
static json_t *warnings; /* since the latest result */

typedef struct job {
    const json_t *spec;
    rowgemm_options *options, *context_options;
    int count;
    rowgemm_matrix *operands[MAX_OPERANDS], *mask;
    rowgemm_matrix *owned[MAX_OPERANDS]; /* an operand that repeats an earlier one is not */
    json_t *results;
} job;

static void require(bool condition, const char *what) {
    if (condition)
        return;
    (void)fprintf(stderr, "driver: rank %d: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static int64_t whole(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* The inputs on the GPU, if there is one, outside any budget. They stay until the process ends. */
static char *device_inputs(void) {
    static void *copy;
    rg_backend *backend = context->backend;
    const rg_memory_ops *memory = backend->memory;
    if (backend->on_device && !copy)
        require(memory->allocate_exportable(backend, input_bytes + 1, &copy) == RG_OK &&
                    memory->upload(backend, copy, inputs, input_bytes) == RG_OK &&
                    memory->finish(backend) == RG_OK,
                rg_message());
    return backend->on_device ? copy : inputs;
}

static rowgemm_csr callers_block(const json_t *spec, bool on_device) {
    const json_t *block = json_array_get(spec, (size_t)rank);
    const char *arrays = on_device ? device_inputs() : inputs;
    return (rowgemm_csr){.rows = whole(block, "rows"),
                         .cols = whole(block, "cols"),
                         .offsets = arrays + whole(block, "offsets"),
                         .columns = arrays + whole(block, "columns"),
                         .values = arrays + whole(block, "values"),
                         .type = text(block, "type"),
                         .offset_bytes = (int)whole(block, "offset_bytes"),
                         .column_bytes = (int)whole(block, "column_bytes"),
                         .location = on_device ? ROWGEMM_DEVICE : ROWGEMM_HOST};
}

/* Makes *matrix from a name or from arrays or, if it exists, gives it the arrays' values. */
static rowgemm_status load(const job *work, const json_t *spec, rowgemm_matrix **matrix) {
    if (json_is_string(spec))
        return rowgemm_matrix_read_with(
            context, json_string_value(spec),
            rowgemm_options_get(work->options, "skip-zeros") ? work->options : NULL, matrix);
    rowgemm_csr csr = callers_block(spec, flag(work->spec, "device"));
    if (*matrix)
        return rowgemm_matrix_set_values(*matrix, csr.values, csr.location);
    return flag(work->spec, "lend") ? rowgemm_matrix_borrow_csr(context, &csr, matrix)
                                    : rowgemm_matrix_from_csr(context, &csr, matrix);
}

static rowgemm_status load_operands(job *work, const json_t *specs) {
    work->count = (int)json_array_size(specs);
    require(work->count <= MAX_OPERANDS, "too many operands");
    for (int i = 0; i < work->count; i++) {
        int first = 0;
        while (!json_equal(json_array_get(specs, first), json_array_get(specs, i)))
            first++;
        if (first == i)
            TRY(load(work, json_array_get(specs, i), &work->owned[i]));
        work->operands[i] = work->owned[first];
    }
    return ROWGEMM_OK;
}

static void drop_operands(job *work) {
    for (int i = 0; i < MAX_OPERANDS; i++) {
        rowgemm_matrix_destroy(work->owned[i]);
        work->owned[i] = NULL;
    }
}

static json_int_t put_array(const void *items, int64_t count, size_t size) {
    json_int_t position = ftell(blocks);
    require(count * size == 0 || fwrite(items, size, (size_t)count, blocks) == (size_t)count,
            "cannot write a block");
    return position;
}

/* The name of a type gives its bits. */
static size_t value_bytes(const char *type) {
    return strtoul(type + 1, NULL, 10) / 8;
}

static rowgemm_status put_matrix(rowgemm_matrix *matrix, json_t *result) {
    rowgemm_matrix *copy = NULL;
    if (rowgemm_matrix_block(matrix).location != ROWGEMM_HOST)
        TRY(rowgemm_matrix_copy(matrix, ROWGEMM_HOST, &copy));
    rowgemm_block block = rowgemm_matrix_block(copy ? copy : matrix);
    const char *type = rowgemm_matrix_type(matrix);
    json_int_t position = put_array(block.offsets, block.rows + 1, sizeof *block.offsets);
    put_array(block.columns, block.nnz, sizeof *block.columns);
    put_array(block.labels, block.label_count, sizeof *block.labels);
    put_array(block.values, block.nnz, value_bytes(type));
    json_object_set_new(result, "block",
                        json_pack("{sI sI sI sI sI sI ss}", "position", position, "first_row",
                                  (json_int_t)block.first_row, "rows", (json_int_t)block.rows,
                                  "cols", (json_int_t)rowgemm_matrix_cols(matrix), "nnz",
                                  (json_int_t)block.nnz, "labels", (json_int_t)block.label_count,
                                  "type", type));
    rowgemm_matrix_destroy(copy);
    return ROWGEMM_OK;
}

static json_t *describe_statistics(void) {
    const rowgemm_statistics *figures = rowgemm_context_statistics(context);
    json_t *kernels = json_object();
    for (int i = 0; i < figures->kernel_count; i++)
        json_object_set_new(kernels, figures->kernels[i].name,
                            json_integer(figures->kernels[i].rows));
#define FIGURE(name) #name, (json_int_t)figures->name
    return json_pack(
        "{sI sI sI sI sI sI sI sI sI sI sI sI sI ss? ss? ss? sb sb so}", FIGURE(rows), FIGURE(cols),
        FIGURE(nnz), FIGURE(products), FIGURE(batches), FIGURE(rows_fetched), FIGURE(bytes_fetched),
        FIGURE(bytes_sent), FIGURE(bytes_between_hosts), FIGURE(peak_bytes),
        FIGURE(pool_peak_bytes), FIGURE(rows_projected), FIGURE(rows_recomputed), "type",
        figures->type, "algorithm", figures->algorithm, "partition", figures->partition, "reused",
        figures->reused, "values_unchecked", figures->values_unchecked, "kernels", kernels);
}

static void note_warning(void *unused, const char *message) {
    (void)unused;
    json_array_append_new(warnings, json_string_nocheck(message));
}

static void put_result(job *work, rowgemm_status status, rowgemm_matrix *matrix) {
    require(status != ROWGEMM_COMM_FAILED, rowgemm_message());
    json_t *result = json_object();
    if (status == ROWGEMM_OK && matrix)
        status = put_matrix(matrix, result);
    json_object_set_new(result, "status", json_integer(status));
    json_object_set_new(result, "message", json_string_nocheck(status ? rowgemm_message() : ""));
    if (status == ROWGEMM_OK) {
        const rowgemm_setup *setup = rowgemm_context_setup(context);
        json_object_set_new(result, "statistics", describe_statistics());
        json_object_set_new(result, "backend", json_string(setup->backend));
        json_object_set_new(result, "transport", json_string(setup->transport));
    }
    json_object_set_new(result, "warnings", json_copy(warnings));
    json_array_clear(warnings);
    json_array_append_new(work->results, result);
}

/* Each replay has a result of its own, and may be refused without ending the job. */
static rowgemm_status run_plan(job *work, const json_t *replays) {
    rowgemm_plan *plan = NULL;
    TRY(rowgemm_plan_create(work->count, work->operands, work->mask, work->options, &plan));
    rowgemm_matrix_destroy(work->mask);
    work->mask = NULL;
    for (size_t i = 0; i < json_array_size(replays); i++) {
        if (!flag(work->spec, "set_values"))
            drop_operands(work);
        rowgemm_matrix *c = NULL;
        rowgemm_status status = load_operands(work, json_array_get(replays, i));
        if (status == ROWGEMM_OK)
            status = rowgemm_plan_multiply(plan, work->operands, &c);
        put_result(work, status, c);
    }
    rowgemm_plan_destroy(plan);
    return ROWGEMM_OK;
}

static const double *factor_of(const json_t *call, const char *key, double parts[2]) {
    json_t *pair = json_object_get(call, key);
    return pair && json_unpack(pair, "[FF]", &parts[0], &parts[1]) == 0 ? parts : NULL;
}

static rowgemm_matrix *vector_of(const job *work, const json_t *call, const char *key) {
    return json_object_get(call, key) ? work->operands[whole(call, key)] : NULL;
}

/* A call for each multiply of a chain. The first has even blocks, and the others the options. */
static rowgemm_status iterate(const job *work, rowgemm_matrix **c) {
    rowgemm_options *even = NULL;
    rowgemm_matrix *first = NULL;
    require(rowgemm_options_create(&even) == ROWGEMM_OK &&
                rowgemm_options_set(even, "partition", "rows") == ROWGEMM_OK,
            rowgemm_message());
    rowgemm_status status = rowgemm_multiply(work->operands[0], work->operands[1], even, &first);
    for (int i = 2; i < work->count && status == ROWGEMM_OK; i++) {
        rowgemm_matrix *next = NULL;
        status = rowgemm_multiply(first, work->operands[i], work->options, &next);
        rowgemm_matrix_destroy(first);
        first = next;
    }
    rowgemm_options_destroy(even);
    *c = first;
    return status;
}

/* Leaves `c` NULL if the call changes its first operand. */
static rowgemm_status make_call(job *work, const json_t *call, rowgemm_matrix **c) {
    const char *name = text(call, "name");
    rowgemm_matrix *a = work->operands[0], *b = work->operands[1];
    rowgemm_matrix *rows = vector_of(work, call, "rows"), *cols = vector_of(work, call, "cols");
    double alpha[2], beta[2];
    if (strcmp(name, "transpose") == 0)
        return rowgemm_transpose(a, work->options, c);
    if (strcmp(name, "repartition") == 0)
        return rowgemm_repartition(a, work->options, c);
    if (strcmp(name, "iterate") == 0)
        return iterate(work, c);
    if (strcmp(name, "add") == 0)
        return rowgemm_add(factor_of(call, "alpha", alpha), a, factor_of(call, "beta", beta), b,
                           work->options, c);
    if (strcmp(name, "multiply_elements") == 0)
        return rowgemm_multiply_elements(a, b, work->options, c);
    if (strcmp(name, "select") == 0)
        return rowgemm_select(a, work->options, c);
    if (strcmp(name, "reduce_rows") == 0)
        return rowgemm_reduce_rows(a, text(call, "reduction"), work->options, c);
    if (strcmp(name, "scale") == 0)
        return rowgemm_scale(a, rows, cols);
    if (strcmp(name, "power") == 0)
        return rowgemm_power(a, json_number_value(json_object_get(call, "exponent")));
    require(strcmp(name, "product_set_scaling") == 0, "unknown call");
    rowgemm_product *product = NULL;
    TRY(rowgemm_prepare(2, work->operands, work->mask, work->options, &product));
    rowgemm_status status = rowgemm_product_set_scaling(product, rows, cols);
    if (status == ROWGEMM_OK && text(work->spec, "output"))
        status = rowgemm_product_to_file(product, text(work->spec, "output"));
    if (status == ROWGEMM_OK)
        status = rowgemm_product_multiply(product, c);
    rowgemm_product_destroy(product);
    return status;
}

static rowgemm_status run_call(job *work, const json_t *call) {
    rowgemm_matrix *c = NULL;
    TRY(make_call(work, call, &c));
    put_result(work, ROWGEMM_OK, c ? c : work->operands[0]);
    rowgemm_matrix_destroy(c);
    return ROWGEMM_OK;
}

/* One operand is converted; more are multiplied. */
static rowgemm_status run(job *work) {
    const char *output = text(work->spec, "output");
    const json_t *mask = json_object_get(work->spec, "mask");
    const json_t *replays = json_object_get(work->spec, "replays");
    TRY(load_operands(work, json_object_get(work->spec, "operands")));
    if (mask)
        TRY(load(work, mask, &work->mask));
    if (replays)
        return run_plan(work, replays);
    if (json_object_get(work->spec, "call"))
        return run_call(work, json_object_get(work->spec, "call"));

    bool kept = !output && flag(work->spec, "keep");
    rowgemm_matrix *c = NULL;
    if (work->count == 1 && output)
        TRY(rowgemm_matrix_write(work->operands[0], output, work->options));
    else if (work->count > 1 && kept)
        TRY(rowgemm_multiply_chain(work->count, work->operands, work->mask, work->options, &c));
    else if (work->count > 1)
        TRY(rowgemm_multiply_to_file(work->count, work->operands, work->mask, work->options,
                                     output));
    put_result(work, ROWGEMM_OK, work->count == 1 && kept ? work->operands[0] : c);
    rowgemm_matrix_destroy(c);
    return ROWGEMM_OK;
}

/* Contexts are slow to make on a GPU, so jobs share one until the harness asks for another. */
static rowgemm_status enter_context(const job *work) {
    if (context && !flag(work->spec, "new_context"))
        return ROWGEMM_OK;
    rowgemm_context_destroy(context);
    require(hook_set_limits(text(work->spec, "limits"), rank), "cannot set the limits");
    TRY(rowgemm_context_create(MPI_COMM_WORLD, NULL, work->context_options, &context));
    rowgemm_context_set_warning(context, note_warning, NULL);
    return ROWGEMM_OK;
}

static void run_and_record(job *work) {
    work->results = json_array();
    rowgemm_status status = enter_context(work);
    if (status == ROWGEMM_OK)
        status = run(work);
    if (status != ROWGEMM_OK)
        put_result(work, status, NULL);
    drop_operands(work);
    rowgemm_matrix_destroy(work->mask);
    require(fflush(blocks) == 0 && json_dumpf(work->results, records, JSON_COMPACT) == 0 &&
                fputc('\n', records) != EOF && fflush(records) == 0,
            "cannot write a record");
    json_decref(work->results);
    /* So that every rank has recorded this job if the next one crashes. */
    MPI_Barrier(MPI_COMM_WORLD);
}

static rowgemm_options *make_options(json_t *values) {
    rowgemm_options *options = NULL;
    require(rowgemm_options_create(&options) == ROWGEMM_OK, rowgemm_message());
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        const json_t *given = json_object_iter_value(at); /* for all ranks, or a list for each */
        const char *value =
            json_string_value(json_is_array(given) ? json_array_get(given, (size_t)rank) : given);
        require(rowgemm_options_set(options, json_object_iter_key(at), value) == ROWGEMM_OK,
                rowgemm_message());
    }
    return options;
}

static void open_files(void) {
    FILE *file = fopen("inputs.bin", "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, "cannot open inputs.bin");
    input_bytes = (size_t)ftell(file);
    rewind(file);
    inputs = malloc(input_bytes + 1);
    require(inputs && fread(inputs, 1, input_bytes, file) == input_bytes && fclose(file) == 0,
            "cannot read inputs.bin");
    char name[32];
    (void)snprintf(name, sizeof name, "%d.jsonl", rank);
    records = fopen(name, "w");
    (void)snprintf(name, sizeof name, "%d.bin", rank);
    blocks = fopen(name, "wb");
    require(records && blocks, "cannot create the result files");
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(argc == 3 && chdir(argv[1]) == 0, "usage: driver FOLDER FIRST_JOB");
    open_files();
    warnings = json_array();
    json_t *specs = json_load_file("jobs.json", 0, NULL);
    size_t count = json_array_size(specs);
    job *jobs = calloc(count + 1, sizeof *jobs);
    require(specs && jobs, "cannot read jobs.json");

    /* All options come first, where no job's injected failure can reach them. */
    for (size_t i = 0; i < count; i++) {
        jobs[i].spec = json_array_get(specs, i);
        jobs[i].options = make_options(json_object_get(jobs[i].spec, "options"));
        jobs[i].context_options = make_options(json_object_get(jobs[i].spec, "context"));
    }
    for (size_t i = strtoul(argv[2], NULL, 10); i < count; i++)
        run_and_record(&jobs[i]);

    rowgemm_context_destroy(context);
    for (size_t i = 0; i < count; i++) {
        rowgemm_options_destroy(jobs[i].options);
        rowgemm_options_destroy(jobs[i].context_options);
    }
    free(jobs);
    free(inputs);
    json_decref(specs);
    json_decref(warnings);
    MPI_Finalize();
    return fclose(records) != 0 || fclose(blocks) != 0;
}

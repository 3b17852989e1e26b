/* The few lines that a multiply prints. */
#include "cli/report.h"

static int64_t whole(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static double real(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void print_machine(const json_t *report, bool transposed) {
    const json_t *first = json_array_get(json_object_get(report, "per_rank"), 0);
    int ranks = (int)whole(report, "ranks");
    int threads = (int)whole(first, "threads");
    printf("backend    %s, %d rank%s", text(report, "backend"), ranks, ranks == 1 ? "" : "s");
    if (text(first, "gpu"))
        printf(" on %s%s\n", text(first, "gpu"),
               json_is_true(json_object_get(report, "shared_gpu")) ? " (shared)" : "");
    else
        printf(" of %d thread%s%s\n", threads, threads == 1 ? "" : "s",
               json_is_true(json_object_get(report, "shared_cores")) ? " (sharing cores)" : "");
    if (transposed)
        printf("algorithm  %s\n", text(report, "algorithm"));
    if (ranks == 1)
        return;
    printf("transport  %s", text(report, "transport"));
    if (text(report, "transport_reason"))
        printf(" (%s)", text(report, "transport_reason"));
    printf(", fetched %s rows, %s", cli_number(whole(report, "rows_fetched")).text,
           cli_bytes(whole(report, "bytes_fetched")).text);
    if (whole(report, "bytes_between_hosts") > 0)
        printf("; %s between hosts", cli_bytes(whole(report, "bytes_between_hosts")).text);
    printf("\n");
    printf("partition  %s, busiest rank at %.2f times the mean\n", text(report, "partition"),
           real(report, "imbalance"));
}

/* An operand that is given twice is named once. */
static void print_inputs(const json_t *inputs) {
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        size_t first = 0;
        while (!json_equal(json_array_get(inputs, first), input))
            first++;
        if (first < i)
            continue;
        printf("%-11s", text(input, "role"));
        cli_print_source(text(input, "name"), text(input, "format"), text(input, "path"));
    }
}

static void print_times(const json_t *report, bool wrote) {
    double total = real(report, "total_seconds"), launch = real(report, "launch_seconds");
    printf("total      %s, of which read %s, prepare %s", cli_seconds(total).text,
           cli_seconds(real(report, "read_seconds")).text,
           cli_seconds(real(report, "prepare_seconds")).text);
    if (wrote)
        printf(", write %s", cli_seconds(real(report, "write_seconds")).text);
    printf(", starting the backend %s\n", cli_seconds(real(report, "start_seconds")).text);
    printf("whole job  %s with starting MPI; one multiply is %.1f%% of it\n",
           cli_seconds(launch + total).text,
           100 * real(report, "multiply_seconds") / (launch + total));
}

void cli_print_summary(const cli_request *request, const json_t *report) {
    print_inputs(json_object_get(report, "inputs"));
    printf("result     %s x %s, %s entries, %s, %s\n", cli_number(whole(report, "rows")).text,
           cli_number(whole(report, "cols")).text, cli_number(whole(report, "nnz")).text,
           text(report, "type"), text(report, "semiring"));
    if (whole(report, "rows_resumed") > 0)
        printf("resumed    %s rows from the checkpoint\n",
               cli_number(whole(report, "rows_resumed")).text);
    print_machine(report, cli_switch(request, "transpose-a"));

    size_t runs = json_array_size(json_object_get(report, "repeat_seconds"));
    printf("multiply   %s", cli_seconds(real(report, "multiply_seconds")).text);
    if (runs > 1)
        printf(" (median of %zu)", runs);
    int64_t batches = whole(report, "batches");
    printf(", %s products, %s batch%s, at most %s a rank\n",
           cli_number(whole(report, "products")).text, cli_number(batches).text,
           batches == 1 ? "" : "es", cli_bytes(whole(report, "peak_bytes")).text);

    const json_t *verify = json_object_get(report, "verify");
    if (json_is_false(json_object_get(verify, "values_checked")))
        printf("unverified order of all rows is right, but no value could be checked\n");
    else if (json_is_object(verify))
        printf("verified   order of all rows, C.x on %s rows, %s rows recomputed\n",
               cli_number(whole(verify, "rows_projected")).text,
               cli_number(whole(verify, "rows_recomputed")).text);
    print_times(report, cli_text(request, "output"));
    if (cli_text(request, "output"))
        printf("wrote      %s\n", cli_text(request, "output"));
}

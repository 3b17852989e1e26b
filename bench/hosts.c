/* Times one product across the hosts of hosts.sh, and counts the bytes on their links:
 *
 *   hosts REPEAT A B WAY...
 *
 * A way is "peer=ALGORITHM", or rowgemm's options like "transpose-a=true,algorithm=outer". Each
 * gives a line of JSON. A time is of the whole call, with any transposing and balancing. */
#include "peer.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rowgemm_context *context;
static rowgemm_matrix *a, *b;

static void require(bool met, const char *cause) {
    if (met)
        return;
    (void)fprintf(stderr, "hosts: %s\n", cause ? cause : rowgemm_message());
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static json_int_t sum(int64_t value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

/* All that the hosts have sent so far. It is a barrier too. */
static json_int_t link_bytes(void) {
    char text[32] = "0";
    MPI_Barrier(MPI_COMM_WORLD);
    if (rowgemm_context_setup(context)->node_rank == 0) {
        FILE *counter = fopen("/sys/class/net/eth0/statistics/tx_bytes", "r");
        require(counter && fgets(text, sizeof text, counter), "cannot read the link's counter");
        (void)fclose(counter);
    }
    return sum(strtoll(text, NULL, 10));
}

/* Takes `words` apart. */
static rowgemm_options *options_of(char *words) {
    rowgemm_options *options = NULL;
    require(rowgemm_options_create(&options) == ROWGEMM_OK, NULL);
    for (char *word = strsep(&words, ","); word && *word; word = strsep(&words, ",")) {
        const char *name = strsep(&word, "=");
        require(rowgemm_options_set(options, name, word) == ROWGEMM_OK, NULL);
    }
    return options;
}

static peer_result multiply(const rowgemm_options *options) {
    rowgemm_matrix *c = NULL;
    double began = MPI_Wtime();
    require(rowgemm_multiply(a, b, options, &c) == ROWGEMM_OK, NULL);
    peer_result result = {MPI_Wtime() - began, rowgemm_matrix_nnz(c)};
    rowgemm_matrix_destroy(c);
    return result;
}

static json_t *measure(char *way, int repeat) {
    json_t *runs = json_array(), *line = json_pack("{s:s, s:o}", "way", way, "seconds", runs);
    const char *algorithm = strncmp(way, "peer=", 5) == 0 ? way + 5 : NULL;
    rowgemm_options *options = algorithm ? NULL : options_of(way);
    peer_result result = {0};
    json_int_t bytes = 0;
    for (int run = -1; run < repeat; run++) { /* the first warms up */
        bytes = -link_bytes();
        if (algorithm)
            require(peer_multiply(algorithm, &result), "the peer's multiply failed");
        else
            result = multiply(options);
        bytes += link_bytes();
        MPI_Allreduce(MPI_IN_PLACE, &result.seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (run >= 0)
            json_array_append_new(runs, json_real(result.seconds));
    }
    json_object_set_new(line, "nnz", json_integer(result.nnz));
    json_object_set_new(line, "link_bytes", json_integer(bytes));
    if (!algorithm)
        json_object_set_new(line, "bytes_between_hosts",
                            json_integer(rowgemm_context_statistics(context)->bytes_between_hosts));
    rowgemm_options_destroy(options);
    return line;
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    require(argc > 4, "usage: hosts REPEAT A B WAY...");
    rowgemm_options *options = options_of((char[]){"backend=cpu,threads=1"});
    require(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context) == ROWGEMM_OK, NULL);
    require(rowgemm_matrix_read(context, argv[2], &a) == ROWGEMM_OK, NULL);
    b = a;
    if (strcmp(argv[2], argv[3]) != 0)
        require(rowgemm_matrix_read(context, argv[3], &b) == ROWGEMM_OK, NULL);
    const char *peer = peer_open(1);
    require(!peer || peer_load(a, b), "the peer did not take the operands");
    for (int i = 4; i < argc; i++) {
        json_t *line = measure(argv[i], (int)strtol(argv[1], NULL, 10));
        json_object_set_new(line, "peer", json_string(peer));
        if (rowgemm_context_setup(context)->rank == 0) {
            (void)json_dumpf(line, stdout, 0);
            (void)puts("");
        }
        json_decref(line);
    }
    if (peer) {
        peer_unload();
        peer_close();
    }
    if (b != a)
        rowgemm_matrix_destroy(b);
    rowgemm_matrix_destroy(a);
    rowgemm_context_destroy(context);
    rowgemm_options_destroy(options);
    MPI_Finalize();
    return 0;
}

/* Usage: write ROUNDS EXPORT...
 * Writes products in every format, with the ranks alternating between /mnt/EXPORT/0 and 1, which
 * are two NFS clients of /export/EXPORT. Each file there must equal the same one written locally.
 */
#include <rowgemm.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RIGHT, CORRUPT, REFUSED, OUTCOMES };

static void require(rowgemm_status status) {
    if (status == ROWGEMM_OK)
        return;
    (void)fprintf(stderr, "%s\n", rowgemm_message());
    MPI_Abort(MPI_COMM_WORLD, 2);
}

static bool same_bytes(const char *one, const char *other) {
    FILE *files[] = {fopen(one, "rb"), fopen(other, "rb")};
    bool same = files[0] && files[1];
    for (int byte = 0; same && byte != EOF;) {
        byte = getc(files[0]);
        same = byte == getc(files[1]);
    }
    for (int i = 0; i < 2; i++)
        if (files[i])
            (void)fclose(files[i]);
    return same;
}

/* `name` is relative, so each rank reaches it through its own mount. Rank 0 knows the outcome. */
static int try_write(rowgemm_matrix *a, const rowgemm_options *options, const char *server,
                     const char *name, int rank) {
    char local[256], served[256];
    (void)snprintf(local, sizeof local, "/tmp/%s", name);
    (void)snprintf(served, sizeof served, "%s/%s", server, name);
    rowgemm_matrix *operands[] = {a, a};
    require(rowgemm_multiply_to_file(2, operands, NULL, options, local));
    if (rowgemm_multiply_to_file(2, operands, NULL, options, name) != ROWGEMM_OK) {
        if (rank == 0)
            printf("  refused: %s\n", rowgemm_message());
        return REFUSED;
    }
    return rank > 0 || same_bytes(local, served) ? RIGHT : CORRUPT;
}

static void try_formats(rowgemm_context *context, int round, const char *server, int rank,
                        int *counts) {
    static const char *const endings[] = {"h5", "h5ad", "mtx", "mtx.gz"};
    char name[64];
    rowgemm_matrix *a = NULL;
    (void)snprintf(name, sizeof name, "gen:uniform,n=%d,degree=3", 1001 / (round + 1));
    require(rowgemm_matrix_read(context, name, &a));
    for (int i = 0; i < 8; i++) {
        rowgemm_options *options = NULL;
        require(rowgemm_options_create(&options));
        /* Pruning makes the writer spool. */
        if (i >= 4)
            require(rowgemm_options_set(options, "top-k", "1000"));
        require(rowgemm_options_set(options, "verify", (i + round) % 2 ? "true" : "false"));
        (void)snprintf(name, sizeof name, "%d-%d.%s", round, i, endings[i % 4]);
        counts[try_write(a, options, server, name, rank)]++;
        rowgemm_options_destroy(options);
    }
    rowgemm_matrix_destroy(a);
}

int main(int argc, char **argv) {
    int rank = 0, level = 0, counts[OUTCOMES] = {0};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    rowgemm_options *options = NULL;
    rowgemm_context *context = NULL;
    require(rowgemm_options_create(&options));
    require(rowgemm_options_set(options, "backend", "cpu"));
    require(rowgemm_options_set(options, "threads", "1"));
    require(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    int failed = 0;
    for (int at = 2; at < argc; at++) {
        char mount[256], server[256];
        (void)snprintf(mount, sizeof mount, "/mnt/%s/%d", argv[at], rank % 2);
        (void)snprintf(server, sizeof server, "/export/%s", argv[at]);
        if (chdir(mount) != 0)
            require(rowgemm_fail(ROWGEMM_BAD_INPUT, "a mount is missing"));
        counts[RIGHT] = counts[CORRUPT] = counts[REFUSED] = 0;
        for (int round = 0; round < strtol(argv[1], NULL, 10); round++)
            try_formats(context, round, server, rank, counts);
        if (rank == 0)
            printf("%s: %d right, %d corrupt, %d refused\n", argv[at], counts[RIGHT],
                   counts[CORRUPT], counts[REFUSED]);
        (void)fflush(stdout);
        failed += counts[CORRUPT] + counts[REFUSED];
    }
    rowgemm_context_destroy(context);
    rowgemm_options_destroy(options);
    MPI_Finalize();
    return failed > 0;
}

/* copies MATRIX REPEAT: prints, as JSON, the seconds that each of REPEAT uploads of a matrix took
 * from pageable memory, and each download into fresh memory. The first of each is a warm-up. */
#include <rowgemm.h>

#include <stdio.h>
#include <stdlib.h>

static void require(rowgemm_status status) {
    if (status == ROWGEMM_OK)
        return;
    (void)fprintf(stderr, "copies: %s\n", rowgemm_message());
    (void)MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Returns the last copy. */
static rowgemm_matrix *time_copies(const rowgemm_matrix *matrix, rowgemm_location to, long repeat) {
    rowgemm_matrix *copy = NULL;
    printf("\"%s\": [", to == ROWGEMM_DEVICE ? "upload" : "download");
    for (long i = 0; i <= repeat; i++) {
        rowgemm_matrix_destroy(copy);
        double began = MPI_Wtime();
        require(rowgemm_matrix_copy(matrix, to, &copy));
        printf("%s%.6f", i > 0 ? ", " : "", MPI_Wtime() - began);
    }
    printf("], ");
    return copy;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fprintf(stderr, "usage: copies MATRIX REPEAT\n");
        return 2;
    }
    int provided = 0;
    long repeat = strtol(argv[2], NULL, 10);
    rowgemm_context *context = NULL;
    rowgemm_matrix *read = NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    require(rowgemm_context_create(MPI_COMM_SELF, NULL, NULL, &context));
    require(rowgemm_matrix_read(context, argv[1], &read));
    printf("{");
    rowgemm_matrix *uploaded = time_copies(read, ROWGEMM_DEVICE, repeat);
    rowgemm_matrix_destroy(time_copies(uploaded, ROWGEMM_HOST, repeat));
    printf("\"rows\": %lld, \"nnz\": %lld}\n", (long long)rowgemm_matrix_rows(read),
           (long long)rowgemm_matrix_nnz(read));
    rowgemm_matrix_destroy(uploaded);
    rowgemm_matrix_destroy(read);
    rowgemm_context_destroy(context);
    MPI_Finalize();
    return 0;
}

/* rowgemm: sparse times sparse across MPI ranks, on GPUs or CPUs. See docs/library.md.
 *
 * Each call is marked Collective or Local. All ranks of the context make a collective call, in the
 * same order, with the same handles, names and options, and all get the same status and message.
 * Only the options device, threads, memory, timeout, local-rows and provenance may differ; other
 * differences are ROWGEMM_BAD_INPUT. So is NULL for a handle or for the place of a result. Given
 * NULL, a call without a status does nothing, and returns zeros, NULL or, for a type, "". One
 * thread at a time may use a context and what was made from it. Handles may be destroyed in any
 * order, also after MPI_Finalize. Structs that the library hands out by pointer may gain fields at
 * their end; the others never change. */
#ifndef ROWGEMM_H
#define ROWGEMM_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROWGEMM_VERSION "1.1.0"

typedef struct rowgemm_options rowgemm_options;
typedef struct rowgemm_context rowgemm_context;
typedef struct rowgemm_matrix rowgemm_matrix;
typedef struct rowgemm_product rowgemm_product;
typedef struct rowgemm_plan rowgemm_plan;

/* ---- Errors and versions ---- */

typedef enum rowgemm_status {
    ROWGEMM_OK = 0,
    ROWGEMM_BAD_INPUT = 1,   /* an argument, file or path that the caller can correct */
    ROWGEMM_UNSUPPORTED = 2, /* valid, but not with this build, backend or machine */
    ROWGEMM_NO_MEMORY = 3,
    ROWGEMM_IO_FAILED = 4,
    ROWGEMM_DEVICE_FAILED = 5,
    ROWGEMM_COMM_FAILED = 6, /* other ranks may be out of reach: call MPI_Abort */
    ROWGEMM_INTERRUPTED = 7,
    ROWGEMM_WRONG_RESULT = 8 /* the "verify" option found a difference */
} rowgemm_status;

/* Local. Explains this thread's latest failed call. */
const char *rowgemm_message(void);

/* Local. Records a failure of the caller's own, as for rowgemm_agree, and returns `status`. */
rowgemm_status rowgemm_fail(rowgemm_status status, const char *message);

typedef struct rowgemm_component {
    const char *name;    /* "rowgemm", "mpi", "hdf5", "cuda", ... */
    const char *version; /* NULL if this build lacks it */
} rowgemm_component;

/* Local; needs neither MPI_Init nor a GPU driver. NULL past the last component. */
const rowgemm_component *rowgemm_component_at(int index);

/* ---- Options ----
 * They have the names and values of the command's flags: "semiring", "min-plus". A switch is "true"
 * or "false". Each call reads those that concern it, and takes NULL for the defaults. */

typedef struct rowgemm_option {
    const char *name;
    const char *argument; /* like "SIZE" or "auto|rows|nnz|flops"; NULL for a switch */
    const char *help;
} rowgemm_option;

/* Local. NULL past the last option. */
const rowgemm_option *rowgemm_option_at(int index);

/* Local. */
rowgemm_status rowgemm_options_create(rowgemm_options **options);
/* Local. A NULL value restores the default. */
rowgemm_status rowgemm_options_set(rowgemm_options *options, const char *name, const char *value);
/* Local. The value as it was set; NULL if it is the default. */
const char *rowgemm_options_get(const rowgemm_options *options, const char *name);
/* Local. This and the other destroy calls accept NULL. */
void rowgemm_options_destroy(rowgemm_options *options);

/* Local. Reads a size like "512M" or "1.5G", in powers of 1024. */
rowgemm_status rowgemm_parse_size(const char *text, int64_t *bytes);

/* ---- Contexts ---- */

/* Local, for a program that has no other use for MPI; it is still to call MPI_Finalize. This is
 * MPI_Init_thread at `level`, but a process that no launcher has joined to others starts quickly,
 * without a network, and keeps its environment. `alone` says so, and may be NULL. */
rowgemm_status rowgemm_start_mpi(int level, bool *alone);

/* Collective over `comm`, which is duplicated. MPI must have been initialised, with at least
 * MPI_THREAD_FUNNELED. `stream` is a cudaStream_t on which all device work is ordered, or NULL for
 * a private one. Reads the options backend, transport, device, memory, threads and timeout. */
rowgemm_status rowgemm_context_create(MPI_Comm comm, void *stream, const rowgemm_options *options,
                                      rowgemm_context **context);
/* Collective. These two are rowgemm_context_create in halves, between which the GPU starts on
 * another thread. Meanwhile the context can read matrices and check outputs, and refuses other
 * collective calls; its setup's backend is NULL. The first half may do it all if a rank has no GPU.
 * The option type says whose kernels to load early. Destroy the context even if the second fails.
 */
rowgemm_status rowgemm_context_begin(MPI_Comm comm, void *stream, const rowgemm_options *options,
                                     rowgemm_context **context);
rowgemm_status rowgemm_context_finish(rowgemm_context *context);
/* Collective. Matrices, products and plans that are left still take local calls, and refuse
 * collective ones. They use the stream until the last of them is destroyed. */
void rowgemm_context_destroy(rowgemm_context *context);

/* What was chosen for this rank. */
typedef struct rowgemm_setup {
    int rank, ranks;
    const char *backend;          /* "gpu", "cusparse" or "cpu" */
    const char *fallback_reason;  /* why "auto" took the CPU, else NULL: tell your users */
    const char *transport;        /* "nccl", "mpi", "mpi-cuda", or "none" on one rank */
    const char *transport_reason; /* why "auto" took that one, else NULL */
    const char *host;
    int node_rank, node_ranks; /* among the ranks on this host */
    int cores;                 /* that this rank may run on */
    int threads;
    bool shares_cores;    /* this host has more threads than cores for them */
    int device;           /* -1 on the CPU */
    const char *gpu_name; /* NULL on the CPU, like gpu_uuid */
    const char *gpu_uuid;
    int gpu_ranks;      /* ranks on this rank's GPU; 0 on the CPU */
    int driver_version; /* the newest CUDA that the driver runs, like 13000; 0 on the CPU */
    int64_t budget_bytes;
} rowgemm_setup;

/* Local. */
const rowgemm_setup *rowgemm_context_setup(const rowgemm_context *context);

/* Local, and safe in a signal handler; accepts NULL. Removes an unfinished output file. The running
 * or next collective call fails on every rank with ROWGEMM_INTERRUPTED, and so do later ones. */
void rowgemm_interrupt(rowgemm_context *context);
/* Local, between calls. Lets the later ones run. */
void rowgemm_clear_interrupt(rowgemm_context *context);

/* Collective over `comm`. If any rank passes a failure, all get the status and message of the
 * lowest one. */
rowgemm_status rowgemm_agree(MPI_Comm comm, rowgemm_status status);
/* Collective. Likewise among the context's ranks, within its time-out, and replaces `count`, unless
 * that is NULL, by its sum. A rank that has failed may make this call in place of any other
 * collective one, which then fails on the other ranks. */
rowgemm_status rowgemm_context_agree(rowgemm_context *context, rowgemm_status status,
                                     int64_t *count);

/* Called on the calling thread as a phase starts and as it advances; `done` is from 0 to 1. */
typedef void rowgemm_progress(void *user, const char *phase, double done);
/* Local. NULL turns it off. */
void rowgemm_context_set_progress(rowgemm_context *context, rowgemm_progress *progress, void *user);

/* Local. As a collective call ends, `warning` is called on every rank with each of its warnings;
 * it must make no collective call. Those of rowgemm_context_create come at once. NULL drops them.
 */
void rowgemm_context_set_warning(rowgemm_context *context,
                                 void (*warning)(void *user, const char *message), void *user);

/* ---- Matrices ----
 * Each rank owns a block of consecutive rows, in rank order; a block may be empty. */

typedef enum rowgemm_location { ROWGEMM_HOST = 0, ROWGEMM_DEVICE = 1 } rowgemm_location;

/* The caller's rows. Row i is entries [offsets[i], offsets[i + 1]); offsets[0] is 0. */
typedef struct rowgemm_csr {
    int64_t rows;              /* on this rank */
    int64_t cols;              /* of the whole matrix */
    const void *offsets;       /* rows + 1 of them; may be NULL if rows is 0 */
    const void *columns;       /* global, from 0, in any order; duplicates are summed */
    const void *values;        /* complex ones are (real, imaginary) pairs; unused for "bool" */
    const char *type;          /* "f32", "f64", "c64", "c128", "i64", "u64" or "bool" */
    int offset_bytes;          /* 4 for int32_t, 8 for int64_t */
    int column_bytes;          /* likewise */
    rowgemm_location location; /* of the three arrays */
} rowgemm_csr;

/* Collective. Checks and copies the arrays. The matrix lives where they do. */
rowgemm_status rowgemm_matrix_from_csr(rowgemm_context *context, const rowgemm_csr *csr,
                                       rowgemm_matrix **matrix);

/* Collective. As rowgemm_matrix_from_csr, but the matrix uses the caller's values, and any 64-bit
 * offsets and 32-bit columns, where they lie. They must outlast it. The caller may change the
 * values, and so do calls that change the matrix in place. ROWGEMM_UNSUPPORTED says that they need
 * a copy: a row is unsorted or has duplicates, or device values are not aligned to their size. */
rowgemm_status rowgemm_matrix_borrow_csr(rowgemm_context *context, const rowgemm_csr *csr,
                                         rowgemm_matrix **matrix);

/* Collective. `name` is FILE, FILE:/path/inside or gen:NAME,key=value,... The matrix lives on
 * the host, and keeps the type that it is stored with. */
rowgemm_status rowgemm_matrix_read(rowgemm_context *context, const char *name,
                                   rowgemm_matrix **matrix);

/* Collective. As rowgemm_matrix_read. Reads the option memory: if it is set, a matrix with too many
 * rows for a product in that budget is refused at once. Leave it out for one to be transposed.
 * Also reads the options skip-zeros and repeated-edges. */
rowgemm_status rowgemm_matrix_read_with(rowgemm_context *context, const char *name,
                                        const rowgemm_options *options, rowgemm_matrix **matrix);

/* What a matrix was read as. */
typedef struct rowgemm_source {
    const char *format; /* like "Matrix Market", "Binsparse CSR" or "generator" */
    const char *path;   /* inside an HDF5 or MATLAB file, archive or folder; else NULL */
} rowgemm_source;

/* Local. Lasts as long as the matrix. NULL unless one of the two calls above made it. */
const rowgemm_source *rowgemm_matrix_source(const rowgemm_matrix *matrix);

/* What a matrix name refers to. */
typedef struct rowgemm_contents {
    const char *format;       /* like "Matrix Market" or "Binsparse CSR" */
    int count;                /* of the matrices in a file that can hold several; else 0 */
    const char *const *paths; /* of those matrices */
    const char *chosen;       /* the path that would be read; NULL if the name must give one */
} rowgemm_contents;

/* Local, and reads no entries. Valid until the context's next call of it. */
rowgemm_status rowgemm_list_contents(rowgemm_context *context, const char *name,
                                     const rowgemm_contents **contents);

/* Local. Whether a matrix name refers to the existing file at `path`, by whatever links. */
bool rowgemm_name_is_file(const char *name, const char *path);

/* Local, and reads no entries. Whether two names mean one matrix, by whatever links and paths. */
bool rowgemm_names_match(const char *name, const char *other);

/* Collective. Copies a matrix to the host or to the context's device. The copy takes new values in
 * the same order as the original. */
rowgemm_status rowgemm_matrix_copy(const rowgemm_matrix *matrix, rowgemm_location location,
                                   rowgemm_matrix **copy);

/* Collective. The file appears whole or not at all. Reads the options format, binsparse-version,
 * provenance and verify. */
rowgemm_status rowgemm_matrix_write(const rowgemm_matrix *matrix, const char *path,
                                    const rowgemm_options *options);

/* Collective. Fails now if writing to `path` later would, for a reason that can be seen now. */
rowgemm_status rowgemm_check_output(rowgemm_context *context, const char *path,
                                    const rowgemm_options *options);

/* Collective. Replaces this rank's values and keeps the pattern. They have the matrix's type, and
 * the order given to rowgemm_matrix_from_csr, or else that of rowgemm_matrix_block. */
rowgemm_status rowgemm_matrix_set_values(rowgemm_matrix *matrix, const void *values,
                                         rowgemm_location location);

/* Local. */
void rowgemm_matrix_destroy(rowgemm_matrix *matrix);

/* Local. These describe the whole matrix. */
int64_t rowgemm_matrix_rows(const rowgemm_matrix *matrix);
int64_t rowgemm_matrix_cols(const rowgemm_matrix *matrix);
int64_t rowgemm_matrix_nnz(const rowgemm_matrix *matrix);
const char *rowgemm_matrix_type(const rowgemm_matrix *matrix);
rowgemm_context *rowgemm_matrix_context(const rowgemm_matrix *matrix);

/* This rank's rows as the library holds them, with ascending, distinct columns. */
typedef struct rowgemm_block {
    int64_t first_row, rows, nnz;
    const int64_t *offsets; /* rows + 1 of them, from 0 */
    const int32_t *columns;
    void *values; /* may be written; NULL for "bool" */
    /* NULL unless the matrix has over 2^31 - 1 columns. Then columns[e] stands for column
     * labels[columns[e]]. The labels are always on the host. */
    const int64_t *labels;
    int64_t label_count;
    rowgemm_location location;
} rowgemm_block;

/* Local. The arrays last as long as the matrix. Copies nothing, unless a prepared product shares
 * them. */
rowgemm_block rowgemm_matrix_block(rowgemm_matrix *matrix);

/* ---- Names and order ----
 * The rows and the columns may each have names, and may remember their places before a reordering.
 * Files and results inherit both. Where two axes meet, in a product, a mask, a sum or a scaling,
 * the second is aligned with the first, with a warning, unless the option align is "position". */

typedef enum rowgemm_axis { ROWGEMM_ROWS = 0, ROWGEMM_COLUMNS = 1 } rowgemm_axis;

/* Collective. Each rank gives any number of consecutive names, in rank order, and they are copied.
 * If no rank gives any, the axis loses its names. */
rowgemm_status rowgemm_matrix_set_names(rowgemm_matrix *matrix, rowgemm_axis axis, int64_t count,
                                        const char *const *names);
/* Collective. Each rank asks for any range. One free() releases `names`, which ends with NULL, and
 * is NULL itself if the axis has none. */
rowgemm_status rowgemm_matrix_get_names(const rowgemm_matrix *matrix, rowgemm_axis axis,
                                        int64_t first, int64_t count, char ***names);
/* Collective. Likewise writes the original place of each, from 0, to `places` on the host. */
rowgemm_status rowgemm_matrix_get_order(const rowgemm_matrix *matrix, rowgemm_axis axis,
                                        int64_t first, int64_t count, int64_t *places);
/* Collective, and moves no entries. Gives an axis the names and the order of another, or neither if
 * `from` is NULL. */
rowgemm_status rowgemm_matrix_copy_axis(rowgemm_matrix *to, rowgemm_axis axis,
                                        const rowgemm_matrix *from, rowgemm_axis from_axis);
/* Local. */
bool rowgemm_matrix_has_names(const rowgemm_matrix *matrix, rowgemm_axis axis);
bool rowgemm_matrix_is_reordered(const rowgemm_matrix *matrix, rowgemm_axis axis);

/* Collective. Permutes `a` so that ranks fetch little in its products, however many they are: the
 * rows and columns alike if it is square. ROWGEMM_UNSUPPORTED in a build without PT-Scotch. These
 * two read the option memory. The result lives in backend memory, with the row blocks of `a`. */
rowgemm_status rowgemm_reorder(rowgemm_matrix *a, const rowgemm_options *options,
                               rowgemm_matrix **c);
/* Collective. Puts the rows and columns back in their original order. */
rowgemm_status rowgemm_original_order(rowgemm_matrix *a, const rowgemm_options *options,
                                      rowgemm_matrix **c);

/* ---- Operations on matrices ----
 * They work in backend memory, and their results live there. They read the options memory and,
 * if they make a matrix, type. A vector is a matrix of one column with an entry in every row. */

/* Collective. c = a^T, without conjugation. These two read the options partition and local-rows,
 * which choose the result's row blocks; by default those are even. */
rowgemm_status rowgemm_transpose(rowgemm_matrix *a, const rowgemm_options *options,
                                 rowgemm_matrix **c);
/* Collective. c = a. */
rowgemm_status rowgemm_repartition(rowgemm_matrix *a, const rowgemm_options *options,
                                   rowgemm_matrix **c);

/* The results of the next four have the row blocks of `a`. */

/* Collective. c = alpha * a + beta * b, by the option semiring's operations, on the union of the
 * patterns. A factor is a (real, imaginary) pair, or NULL to leave its matrix as it is. */
rowgemm_status rowgemm_add(const double *alpha, rowgemm_matrix *a, const double *beta,
                           rowgemm_matrix *b, const rowgemm_options *options, rowgemm_matrix **c);
/* Collective. c(i, j) = a(i, j) * b(i, j), by the option semiring, where both have an entry. */
rowgemm_status rowgemm_multiply_elements(rowgemm_matrix *a, rowgemm_matrix *b,
                                         const rowgemm_options *options, rowgemm_matrix **c);
/* Collective. The entries of `a` that the options part, no-diagonal, drop, at-least, top-k and keep
 * let through, to which the options power and normalize then apply. */
rowgemm_status rowgemm_select(rowgemm_matrix *a, const rowgemm_options *options,
                              rowgemm_matrix **c);
/* Collective. The vector of each row's "sum", "max", "1-norm" or "2-norm"; 0 for an empty row. */
rowgemm_status rowgemm_reduce_rows(rowgemm_matrix *a, const char *reduction,
                                   const rowgemm_options *options, rowgemm_matrix **vector);

/* Collective, in place, where `a` lives. a(i, j) *= rows(i) * cols(j); either vector may be NULL.
 */
rowgemm_status rowgemm_scale(rowgemm_matrix *a, rowgemm_matrix *rows, rowgemm_matrix *cols);
/* Collective, in place, where `a` lives. Raises each stored value to a power. */
rowgemm_status rowgemm_power(rowgemm_matrix *a, double exponent);

/* ---- Products ----
 * These read the options type, semiring, transpose-a, transpose-b, complement, reproducible,
 * algorithm, partition, local-rows, memory and verify, and for each batch, in this order, part,
 * no-diagonal, drop, at-least, top-k with keep, power and normalize. `count` is at least 2, and
 * `mask` may be NULL. Operands are left unchanged. A result lives in backend memory, and is
 * complete on return.
 */

/* Collective. c = a * b. */
rowgemm_status rowgemm_multiply(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, rowgemm_matrix **c);

/* Collective. c = operands[0] * operands[1] * ... */
rowgemm_status rowgemm_multiply_chain(int count, rowgemm_matrix *const operands[],
                                      rowgemm_matrix *mask, const rowgemm_options *options,
                                      rowgemm_matrix **c);

/* Collective. As rowgemm_multiply_chain, but on one rank it may return while the GPU still fills c.
 * Until rowgemm_multiply_finish, the caller must not touch c's arrays, write those of an operand or
 * the mask, or free lent ones. The statistics' times leave out that wait. */
rowgemm_status rowgemm_multiply_begin(int count, rowgemm_matrix *const operands[],
                                      rowgemm_matrix *mask, const rowgemm_options *options,
                                      rowgemm_matrix **c);
/* Local. Waits for c. Unless `offsets` is NULL, it also writes those of this rank's block there, in
 * the memory where c lives; ROWGEMM_UNSUPPORTED says that they need over 32 bits. */
rowgemm_status rowgemm_multiply_finish(const rowgemm_matrix *c, int32_t *offsets);

/* Collective. Writes the product as rowgemm_matrix_write would, in batches if it does not fit the
 * budget. With a NULL path it is computed and dropped. Also reads the options checkpoint and
 * checkpoint-every, with which the same call goes on after a failure or an interruption. */
rowgemm_status rowgemm_multiply_to_file(int count, rowgemm_matrix *const operands[],
                                        rowgemm_matrix *mask, const rowgemm_options *options,
                                        const char *path);

/* Collective. The first half of the calls above, for timing the second or freeing memory between
 * them: converts, transposes, partitions and uploads. The product keeps the values that the
 * operands have now: they and the mask may then be changed or destroyed. */
rowgemm_status rowgemm_prepare(int count, rowgemm_matrix *const operands[], rowgemm_matrix *mask,
                               const rowgemm_options *options, rowgemm_product **product);

/* Collective. From now on each batch is scaled as by rowgemm_scale, before it is selected from. */
rowgemm_status rowgemm_product_set_scaling(rowgemm_product *product, rowgemm_matrix *rows,
                                           rowgemm_matrix *cols);
/* Collective. Instead, entry x at (i, j) becomes x / (rows(i) + cols(j) - x): the Jaccard index, if
 * x counts what two sets of those sizes share. It needs both vectors, and the type f32 or f64. */
rowgemm_status rowgemm_product_set_sizes(rowgemm_product *product, rowgemm_matrix *rows,
                                         rowgemm_matrix *cols);

/* Collective. The second halves. Each does the whole multiply again. */
rowgemm_status rowgemm_product_multiply(rowgemm_product *product, rowgemm_matrix **c);
rowgemm_status rowgemm_product_to_file(rowgemm_product *product, const char *path);
/* Collective. Multiplies for the statistics alone: nothing is kept, written or verified. */
rowgemm_status rowgemm_product_time(rowgemm_product *product);

/* Local. */
void rowgemm_product_destroy(rowgemm_product *product);

/* ---- Plans ---- */

/* Collective. Multiplies once, and keeps all that depends on the patterns alone. */
rowgemm_status rowgemm_plan_create(int count, rowgemm_matrix *const operands[],
                                   rowgemm_matrix *mask, const rowgemm_options *options,
                                   rowgemm_plan **plan);

/* Collective. Multiplies operands that have the planned patterns and row blocks, and any values;
 * others are refused. `c` belongs to the plan, and lasts until its next multiply or its end. */
rowgemm_status rowgemm_plan_multiply(rowgemm_plan *plan, rowgemm_matrix *const operands[],
                                     rowgemm_matrix **c);

/* Local. */
void rowgemm_plan_destroy(rowgemm_plan *plan);

/* ---- Nearest neighbours and clusters ----
 * See docs/neighbors.md and docs/clustering.md. Operands are left unchanged. */

/* Collective. c(i, j) is the similarity of row i of `x` and row j of `y`, for the best j of each i.
 * If `y` is NULL they are the other rows of `x`. Needs the option top-k, and reads metric,
 * at-least, type, align, reproducible, partition, local-rows, memory and verify. */
rowgemm_status rowgemm_neighbors(rowgemm_matrix *x, rowgemm_matrix *y,
                                 const rowgemm_options *options, rowgemm_matrix **c);
/* Collective. Its first half, as rowgemm_prepare is. Also reads the options for writing. */
rowgemm_status rowgemm_prepare_neighbors(rowgemm_matrix *x, rowgemm_matrix *y,
                                         const rowgemm_options *options, rowgemm_product **product);

/* One round of expanding, pruning and inflating. Alike on every rank. */
typedef struct rowgemm_cluster_step {
    int number;             /* from 1 */
    int64_t nnz;            /* that pruning kept */
    int64_t rows_recovered; /* of those that pruning would have robbed of too much */
    int64_t rows_moving;    /* that have yet to converge */
} rowgemm_cluster_step;

typedef void rowgemm_cluster_watcher(void *user, const rowgemm_cluster_step *step);

/* Collective. Markov clustering of a graph, which is taken as undirected. `clusters` is a pattern
 * with a row for each cluster, largest first, and a column for each vertex; the format "clusters"
 * writes it as mcl does. `watcher`, unless NULL, is called after each step, and must make no
 * collective call. Reads the options inflation, cutoff, select, recover, recover-percent,
 * negligible, type, align, reproducible and memory. */
rowgemm_status rowgemm_cluster(rowgemm_matrix *graph, const rowgemm_options *options,
                               rowgemm_cluster_watcher *watcher, void *user,
                               rowgemm_matrix **clusters);

/* ---- Statistics ---- */

typedef struct rowgemm_phase {
    const char *name;
    double seconds;
} rowgemm_phase;

typedef struct rowgemm_kernel_use {
    const char *name;
    int64_t rows;
} rowgemm_kernel_use;

typedef struct rowgemm_peer {
    int rank;
    int64_t bytes;
} rowgemm_peer;

/* The context's latest product. */
typedef struct rowgemm_statistics {
    /* Alike on every rank. */
    int64_t rows, cols, nnz;
    const char *type, *semiring;
    const char *partition;                   /* "rows", "nnz", "flops", or "given" by the caller */
    int64_t rows_projected, rows_recomputed; /* by "verify" */

    /* This rank's own. */
    int64_t local_nnz;
    bool reused;            /* a plan skipped the symbolic work */
    double prepare_seconds; /* converting, transposing, partitioning and uploading */
    int64_t products, batches, rows_fetched, bytes_fetched;
    int64_t peak_bytes;      /* of backend memory, as the budget counts it */
    int64_t pool_peak_bytes; /* the context's, in the CUDA pool and beside it; 0 on a CPU */
    double seconds;          /* from operands in backend memory to the sorted result there */
    int phase_count, kernel_count;
    const rowgemm_phase *phases; /* the same names on every rank */
    const rowgemm_kernel_use *kernels;

    bool values_unchecked; /* "verify" could check none of the values; alike on every rank */

    /* What was sent to prepare the product and in this run: operands that moved, requests and rows.
     * The first is this rank's own. The second is over all ranks, and alike on every rank. */
    int64_t bytes_sent, bytes_between_hosts;
    const char *algorithm; /* "fetch" or "outer"; alike on every rank */
    /* The ranks that got any of this rank's bytes_sent, in order. */
    int peer_count;
    const rowgemm_peer *peers;

    int64_t rows_resumed; /* that a checkpoint already had; alike on every rank */
} rowgemm_statistics;

/* Local. Valid until the context's next product. */
const rowgemm_statistics *rowgemm_context_statistics(const rowgemm_context *context);

/* ---- Diagnostics ----
 * Each sets `json` to the text of an object that docs/diagnostics.md describes; free() it. */

/* Collective, on the CPU backend. Predicts a * b on `ranks` ranks, and finds how many GPUs of
 * `gpu_bytes` run it in one batch. Reads the options type, semiring, transpose-a, transpose-b,
 * algorithm and partition. Rank 0 holds both operands whole, and alone gets the text; the others
 * get NULL. */
rowgemm_status rowgemm_estimate(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, int ranks, int64_t gpu_bytes,
                                char **json);

/* What an estimate is for. */
typedef struct rowgemm_question {
    int count; /* of the rank counts */
    const int *ranks;
    int ranks_per_host; /* 0 for the machine's, or else 1 */
    int64_t gpu_bytes;
    const char *machine;      /* the text of a machine file; without one, no time is predicted */
    const char *machine_name; /* for messages; may be NULL */
} rowgemm_question;

/* Collective. As rowgemm_estimate, for a chain of names as rowgemm_matrix_read takes them. `mask`
 * may be NULL. Large generated matrices are sampled, not made. It also reads the options
 * complement, part, no-diagonal, top-k and reproducible. */
rowgemm_status rowgemm_estimate_chain(rowgemm_context *context, int count,
                                      const char *const names[], const char *mask,
                                      const rowgemm_options *options,
                                      const rowgemm_question *question, char **json);

/* Collective. Times products and exchanges for a few seconds, and gives a machine file's text. */
rowgemm_status rowgemm_measure_machine(rowgemm_context *context, char **json);

/* Collective. Examines the ranks' cores and GPUs, tries each transport, and tries a parallel write
 * in `directory`, which may be NULL for the current one. What is wrong is part of the result. */
rowgemm_status rowgemm_doctor(rowgemm_context *context, const char *directory, char **json);

#ifdef __cplusplus
}
#endif

#endif

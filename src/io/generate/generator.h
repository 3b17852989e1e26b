/* Matrices made from a formula, a row at a time. A row depends on the parameters alone. */
#ifndef RG_IO_GENERATE_GENERATOR_H
#define RG_IO_GENERATE_GENERATOR_H

#include "dist/matrix/matrix.h"

typedef struct rg_generator rg_generator;

typedef struct rg_generator_kind {
    const char *name;
    const char *keys; /* each between spaces */
    int dimensions;   /* of a mesh: it has n to this power rows; 1 for the others */
    bool draws; /* a row's entries are independent draws, so a shorter `length` gives a sample */
    /* An estimate of the mean row length. */
    double (*mean_length)(const rg_generator *generator);
    int64_t (*length)(const rg_generator *generator, int64_t row);
    /* Writes `length` entries, in any order; duplicates are summed later. */
    void (*fill)(const rg_generator *generator, int64_t row, int64_t length, int64_t *columns,
                 double *values);
} rg_generator_kind;

struct rg_generator {
    const rg_generator_kind *kind;
    int64_t rows, cols;
    int64_t n, degree, width, seed, blocks;
    double a, b, c; /* R-MAT's probabilities */
    double density; /* of the transpose of `uniform` */
};

/* The last has a NULL name. */
extern const rg_generator_kind rg_generator_kinds[];

/* `text` is NAME,key=value,... */
rg_status rg_generator_parse(const char *text, rg_generator *generator);

/* One with the pattern of the transpose or, for a random graph, with a pattern that is as likely.
 * `generator` is a parsed one. */
rg_generator rg_generator_like_transpose(const rg_generator *generator);

/* Collective. */
rg_status rg_generate(rg_team *team, const rg_generator *generator, int threads, rg_matrix *matrix);

#endif

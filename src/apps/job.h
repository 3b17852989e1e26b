/* Lets an application read as a list of the library's calls. Once one fails, the rest do nothing
 * and give NULL, so the status is looked at only where it decides something, and at the end.
 * Every function here is collective unless it says otherwise. */
#ifndef RG_APPS_JOB_H
#define RG_APPS_JOB_H

#include "rowgemm.h"

#include <stddef.h>

enum { RG_JOB_MESSAGE_BYTES = 1024 };

typedef struct rg_job {
    rowgemm_context *context;
    const rowgemm_options *given; /* by the caller; may be NULL */
    rowgemm_options *options;     /* of the next call */
    rowgemm_status status;        /* alike on every rank */
} rg_job;

/* Names and values in turn, or names alone. A NULL value stands for the default. */
#define RG_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define RG_DO(job, call) ((job)->status = (job)->status == ROWGEMM_OK ? (call) : (job)->status)

/* `missing` names an argument that is wrongly NULL, or is NULL itself. */
rg_job rg_job_begin(const rowgemm_matrix *operand, const rowgemm_options *given,
                    const char *missing);
/* Local. */
rowgemm_status rg_job_end(rg_job *job);

/* A rank may do this alone: the others then fail in their next call. */
void rg_job_fail(rg_job *job, rowgemm_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Local, unless it fails. Zeroed; free() it. */
void *rg_job_allocate(rg_job *job, int64_t count, size_t size);

/* Local. The caller's value of an option, or else `otherwise`. */
const char *rg_job_given(const rg_job *job, const char *name, const char *otherwise);
/* Local, unless they fail. The first starts the next call's options afresh, from the caller's
 * memory, align and reproducible and from `words`. The second adds the caller's values of more. */
void rg_job_use(rg_job *job, const char *const *words);
void rg_job_pass_on(rg_job *job, const char *const *names);

rowgemm_matrix *rg_job_select(rg_job *job, rowgemm_matrix *a, const char *const *words);
rowgemm_matrix *rg_job_reduce(rg_job *job, rowgemm_matrix *a, const char *reduction);
rowgemm_matrix *rg_job_multiply(rg_job *job, rowgemm_matrix *a, rowgemm_matrix *b,
                                const char *const *words);
/* The larger value wherever either has an entry. */
rowgemm_matrix *rg_job_unite(rg_job *job, rowgemm_matrix *a, rowgemm_matrix *b,
                             const char *const *words);
/* Replaces a matrix by its copy on the host, unless it is there, and gives this rank's rows. */
rowgemm_block rg_job_look_at(rg_job *job, rowgemm_matrix **matrix);

/* Local. Destroys what `place` had. */
void rg_replace(rowgemm_matrix **place, rowgemm_matrix *matrix);

#endif

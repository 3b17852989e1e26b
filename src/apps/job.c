#include "apps/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

rg_job rg_job_begin(const rowgemm_matrix *operand, const rowgemm_options *given,
                    const char *missing) {
    rg_job job = {.context = rowgemm_matrix_context(operand), .given = given};
    if (!operand) /* any call has the library tell the other ranks, if it can */
        job.status = rowgemm_select(NULL, NULL, NULL);
    else if (missing)
        rg_job_fail(&job, ROWGEMM_BAD_INPUT, "%s is NULL", missing);
    return job;
}

rowgemm_status rg_job_end(rg_job *job) {
    rowgemm_options_destroy(job->options);
    return job->status;
}

static void note_own_status(rg_job *job, rowgemm_status status) {
    if (status != ROWGEMM_OK)
        RG_DO(job, rowgemm_context_agree(job->context, status, NULL));
}

void rg_job_fail(rg_job *job, rowgemm_status status, const char *format, ...) {
    char message[RG_JOB_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (job->status == ROWGEMM_OK)
        note_own_status(job, rowgemm_fail(status, message));
}

void *rg_job_allocate(rg_job *job, int64_t count, size_t size) {
    void *memory = job->status == ROWGEMM_OK ? calloc((size_t)count + 1, size) : NULL;
    if (!memory)
        rg_job_fail(job, ROWGEMM_NO_MEMORY, "out of host memory for %zu bytes",
                    (size_t)count * size);
    return memory;
}

const char *rg_job_given(const rg_job *job, const char *name, const char *otherwise) {
    const char *value = rowgemm_options_get(job->given, name);
    return value ? value : otherwise;
}

static void set(rg_job *job, const char *name, const char *value) {
    if (job->status == ROWGEMM_OK)
        note_own_status(job, rowgemm_options_set(job->options, name, value));
}

void rg_job_pass_on(rg_job *job, const char *const *names) {
    for (; *names; names++)
        set(job, *names, rg_job_given(job, *names, NULL));
}

void rg_job_use(rg_job *job, const char *const *words) {
    rowgemm_options_destroy(job->options);
    job->options = NULL;
    if (job->status == ROWGEMM_OK)
        note_own_status(job, rowgemm_options_create(&job->options));
    rg_job_pass_on(job, RG_WORDS("memory", "align", "reproducible"));
    for (; words && *words; words += 2)
        set(job, words[0], words[1]);
}

rowgemm_matrix *rg_job_select(rg_job *job, rowgemm_matrix *a, const char *const *words) {
    rowgemm_matrix *c = NULL;
    rg_job_use(job, words);
    RG_DO(job, rowgemm_select(a, job->options, &c));
    return c;
}

rowgemm_matrix *rg_job_reduce(rg_job *job, rowgemm_matrix *a, const char *reduction) {
    rowgemm_matrix *vector = NULL;
    rg_job_use(job, NULL);
    RG_DO(job, rowgemm_reduce_rows(a, reduction, job->options, &vector));
    return vector;
}

rowgemm_matrix *rg_job_multiply(rg_job *job, rowgemm_matrix *a, rowgemm_matrix *b,
                                const char *const *words) {
    rowgemm_matrix *c = NULL;
    rg_job_use(job, words);
    RG_DO(job, rowgemm_multiply(a, b, job->options, &c));
    return c;
}

rowgemm_matrix *rg_job_unite(rg_job *job, rowgemm_matrix *a, rowgemm_matrix *b,
                             const char *const *words) {
    rowgemm_matrix *c = NULL;
    rg_job_use(job, words);
    set(job, "semiring", "max-times");
    RG_DO(job, rowgemm_add(NULL, a, NULL, b, job->options, &c));
    return c;
}

rowgemm_block rg_job_look_at(rg_job *job, rowgemm_matrix **matrix) {
    if (rowgemm_matrix_block(*matrix).location != ROWGEMM_HOST) {
        rowgemm_matrix *copy = NULL;
        RG_DO(job, rowgemm_matrix_copy(*matrix, ROWGEMM_HOST, &copy));
        rg_replace(matrix, copy);
    }
    return rowgemm_matrix_block(job->status == ROWGEMM_OK ? *matrix : NULL);
}

void rg_replace(rowgemm_matrix **place, rowgemm_matrix *matrix) {
    rowgemm_matrix_destroy(*place);
    *place = matrix;
}

/* Each vertex joins the first attractor that it flows to, so one that lies between two clusters is
 * in one of them, and does not merge them. Rank 0 does the grouping, in 24 bytes a vertex. */
#include "apps/attractors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct cluster {
    int32_t size, first; /* its lowest vertex */
} cluster;

/* Rank 0 gets each vertex's attractor, as a row's only entry. What is left of the other chances is
 * far under half of an attractor's. */
static rowgemm_matrix *gather_attractors(rg_job *job, rowgemm_matrix *flow) {
    rowgemm_matrix *ends = rg_job_select(job, flow, RG_WORDS("normalize", "max")), *gathered = NULL;
    rg_replace(&ends, rg_job_select(job, ends, RG_WORDS("at-least", "0.5")));
    rg_replace(&ends, rg_job_select(job, ends, RG_WORDS("type", "bool", "top-k", "1")));
    char rows[24] = "0";
    if (job->status == ROWGEMM_OK && rowgemm_context_setup(job->context)->rank == 0)
        (void)snprintf(rows, sizeof rows, "%" PRId64, rowgemm_matrix_rows(flow));
    rg_job_use(job, RG_WORDS("local-rows", rows));
    RG_DO(job, rowgemm_repartition(ends, job->options, &gathered));
    rowgemm_matrix_destroy(ends);
    return gathered;
}

static int32_t find(int32_t *parents, int32_t vertex) {
    while (parents[vertex] != vertex)
        vertex = parents[vertex] = parents[parents[vertex]];
    return vertex;
}

/* Sets each vertex's `first` to the lowest of its cluster. An attractor may itself flow on. */
static void link_vertices(const rowgemm_block *ends, int32_t *firsts) {
    for (int32_t vertex = 0; vertex < ends->rows; vertex++)
        firsts[vertex] = vertex;
    for (int32_t vertex = 0; vertex < ends->rows; vertex++)
        for (int64_t at = ends->offsets[vertex]; at < ends->offsets[vertex + 1]; at++) {
            int32_t one = find(firsts, vertex), other = find(firsts, ends->columns[at]);
            firsts[one > other ? one : other] = one > other ? other : one;
        }
    for (int32_t vertex = 0; vertex < ends->rows; vertex++)
        firsts[vertex] = find(firsts, vertex);
}

static int larger_first(const void *left, const void *right) {
    const cluster *a = left, *b = right;
    return a->size != b->size ? b->size - a->size : a->first - b->first;
}

/* Fills the arrays of a CSR pattern, and returns its rows. `places` is zeroed workspace. */
static int32_t list_members(int32_t vertices, const int32_t *firsts, cluster *clusters,
                            int32_t *places, int32_t *offsets, int32_t *members) {
    int32_t count = 0;
    for (int32_t vertex = 0; vertex < vertices; vertex++)
        places[firsts[vertex]]++;
    for (int32_t vertex = 0; vertex < vertices; vertex++)
        if (places[vertex] > 0)
            clusters[count++] = (cluster){places[vertex], vertex};
    qsort(clusters, (size_t)count, sizeof *clusters, larger_first);
    for (int32_t i = 0; i < count; i++) {
        places[clusters[i].first] = offsets[i];
        offsets[i + 1] = offsets[i] + clusters[i].size;
    }
    for (int32_t vertex = 0; vertex < vertices; vertex++)
        members[places[firsts[vertex]]++] = vertex;
    return count;
}

static rowgemm_matrix *group(rg_job *job, const rowgemm_block *ends, int64_t vertices) {
    int32_t *firsts = rg_job_allocate(job, ends->rows, sizeof *firsts);
    int32_t *places = rg_job_allocate(job, ends->rows, sizeof *places);
    int32_t *offsets = rg_job_allocate(job, ends->rows + 1, sizeof *offsets);
    int32_t *members = rg_job_allocate(job, ends->rows, sizeof *members);
    cluster *clusters = rg_job_allocate(job, ends->rows, sizeof *clusters);
    rowgemm_csr csr = {.cols = vertices,
                       .offsets = offsets,
                       .columns = members,
                       .type = "bool",
                       .offset_bytes = sizeof *offsets,
                       .column_bytes = sizeof *members};
    if (firsts && places && offsets && members && clusters) {
        link_vertices(ends, firsts);
        csr.rows = list_members((int32_t)ends->rows, firsts, clusters, places, offsets, members);
    }
    rowgemm_matrix *grouped = NULL;
    RG_DO(job, rowgemm_matrix_from_csr(job->context, &csr, &grouped));
    free(clusters);
    free(members);
    free(offsets);
    free(places);
    free(firsts);
    return grouped;
}

rowgemm_matrix *rg_clusters_of(rg_job *job, rowgemm_matrix *flow, const rowgemm_matrix *vertices) {
    rowgemm_matrix *ends = gather_attractors(job, flow);
    rowgemm_block block = rg_job_look_at(job, &ends);
    rowgemm_matrix *clusters = group(job, &block, rowgemm_matrix_rows(flow));
    rowgemm_matrix_destroy(ends);
    RG_DO(job, rowgemm_matrix_copy_axis(clusters, ROWGEMM_COLUMNS, vertices, ROWGEMM_ROWS));
    if (rowgemm_matrix_is_reordered(clusters, ROWGEMM_COLUMNS)) {
        rowgemm_matrix *restored = NULL;
        RG_DO(job, rowgemm_original_order(clusters, job->options, &restored));
        rg_replace(&clusters, restored);
    }
    if (job->status != ROWGEMM_OK)
        rg_replace(&clusters, NULL);
    return clusters;
}

/* Follows what the ranks of a predicted run send each other. Hosts hold consecutive ranks. */
#ifndef RG_DIAGNOSTICS_ESTIMATE_TRAFFIC_H
#define RG_DIAGNOSTICS_ESTIMATE_TRAFFIC_H

#include "diagnostics/estimate/forecast.h"

typedef enum rg_path { RG_INSIDE_HOST, RG_BETWEEN_HOSTS, RG_PATHS } rg_path;

/* A rank's bytes. */
typedef struct rg_flow {
    double sent[RG_PATHS], received[RG_PATHS];
} rg_flow;

typedef struct rg_row_sum {
    double rows, entries;
} rg_row_sum;

/* A rank's part in one exchange of rows. */
typedef struct rg_part_taken {
    rg_flow flow;
    rg_flow preparing;                /* what the exchange needs sent before the multiply */
    rg_row_sum own, fetched;          /* the rows that it uses, of its own and of others */
    rg_row_sum served;                /* to others */
    int64_t sources, askers;          /* the ranks that it fetches from, and serves */
    int last_source, last_asker;      /* plus 1 */
    double products, partial_entries; /* of making partial rows */
} rg_part_taken;

typedef struct rg_scene {
    const rg_forecast *f;
    const rg_run_forecast *run;
    rg_layout layout;     /* of the result */
    rg_part_taken *parts; /* each rank's in the latest exchange */
} rg_scene;

/* These two set scene->parts. The first follows a step's fetch, where the left operand is the
 * product of operands `first` to `step`. The second follows the partial rows that outer products
 * make of operands 0 to `last`. */
rg_status rg_follow_fetch(const rg_scene *scene, int first, int step);
rg_status rg_follow_partial_rows(const rg_scene *scene, int last);

/* Adds to each rank's flow what transposing and repartitioning an operand or the mask sends. */
rg_status rg_follow_placing(const rg_scene *scene, const rg_forecast_operand *operand,
                            rg_flow *flows);

/* Allocates the layout of a matrix with that many rows, even on failure. */
rg_status rg_scene_layout(const rg_scene *scene, int64_t rows, rg_layout *layout);

#endif

/* Divides the time of a multiply among its phases. */
#ifndef RG_CORE_CLOCK_H
#define RG_CORE_CLOCK_H

typedef enum rg_phase {
    RG_PHASE_PLAN,     /* finding the rows to fetch, and sizing batches */
    RG_PHASE_PACK,     /* copying out the rows that were asked for */
    RG_PHASE_EXCHANGE, /* moving data, and waiting for other ranks */
    RG_PHASE_ASSEMBLE, /* making fetched rows a matrix, and joining batches */
    RG_PHASE_SYMBOLIC,
    RG_PHASE_NUMERIC,
    RG_PHASE_PRUNE,
    RG_PHASE_OUTPUT, /* waiting for the sink */
    RG_PHASE_COUNT
} rg_phase;

/* Told of each phase, as for Nsight. Both are set, or neither. */
typedef struct rg_profiler {
    void (*push)(const char *phase);
    void (*pop)(void);
} rg_profiler;

typedef struct rg_clock {
    rg_phase phase; /* RG_PHASE_COUNT while it is stopped, as it must start */
    rg_profiler profiler;
    double since, seconds[RG_PHASE_COUNT];
} rg_clock;

const char *rg_phase_name(rg_phase phase);

/* Charges the time from now on to `phase`. */
void rg_clock_enter(rg_clock *clock, rg_phase phase);

#endif

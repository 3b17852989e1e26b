/* The doctor gathers facts and tries things out, then draws conclusions from those alone. */
#ifndef RG_DIAGNOSTICS_DOCTOR_DOCTOR_H
#define RG_DIAGNOSTICS_DOCTOR_DOCTOR_H

#include "cpu/cpu.h"
#include "dist/comm/transport.h"
#include "rowgemm.h"

#include <jansson.h>

/* Ranks exchange it as bytes. */
typedef struct rg_rank_facts {
    char host[256];
    int node; /* the lowest rank on this host */
    rg_cpu_mask cores;
    int host_cores, threads;
    bool shares_cores;
    int host_gpus;    /* that the driver lists, whoever may use them */
    int visible_gpus; /* that this rank may use */
    int device;       /* -1 on the CPU, where the name and UUID are empty */
    char gpu_name[256], gpu_uuid[48];
    int64_t budget_bytes;
} rg_rank_facts;

typedef enum rg_trial_outcome { RG_NOT_TRIED, RG_WORKS, RG_FAILS } rg_trial_outcome;

typedef struct rg_trial {
    const char *name;
    rg_trial_outcome outcome;
    double bytes_per_second;
    char reason[RG_MESSAGE_BYTES]; /* unless it works */
} rg_trial;

enum { RG_TRANSPORT_TRIALS = 3 };

typedef struct rg_facts {
    int ranks;
    const rg_rank_facts *per_rank;
    int launched_ranks;          /* that the launcher started, if MPI found only one; else 0 */
    const char *fallback_reason; /* or NULL */
    rg_trial transports[RG_TRANSPORT_TRIALS], write;
} rg_facts;

/* Collective. As rowgemm_doctor, for a context's setup and transport. `node` has this host's ranks.
 */
rg_status rg_doctor(const rowgemm_setup *setup, rg_transport *transport, MPI_Comm node,
                    const char *directory, char **json);

/* Collective. As rowgemm_measure_machine. */
rg_status rg_measure_machine(const rowgemm_setup *setup, rg_transport *transport, char **json);

/* Collective. A trial that fails is a fact; they themselves fail only if the job cannot go on. */
rg_status rg_try_transports(const rowgemm_setup *setup, rg_transport *chosen, rg_trial *trials);
rg_status rg_try_write(rg_team *team, const char *directory, rg_trial *trial);

/* An array of {id, severity, message, remedy}; NULL if memory ran out. */
json_t *rg_diagnose(const rg_facts *facts);

/* A JSON string. Unless the text is UTF-8, its bytes over 127 become question marks. */
json_t *rg_json_text(const char *text);

#endif

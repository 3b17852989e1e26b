/* A machine's rates, which the doctor measures and an estimate uses. docs/diagnostics.md describes
 * their file. */
#ifndef RG_DIAGNOSTICS_MACHINE_H
#define RG_DIAGNOSTICS_MACHINE_H

#include "core/status.h"

#include <jansson.h>
#include <stdbool.h>

typedef enum rg_machine_figure {
    RG_RANKS_PER_HOST,
    RG_START_SECONDS,  /* of the smallest local multiply */
    RG_UNEVEN_SECONDS, /* that rows of many sizes add to it */
    RG_PRODUCT_RATE,
    RG_ENTRY_RATE, /* of A, B and C alike */
    RG_SCATTERED_ROW_RATE,
    RG_SCATTERED_PRODUCT_RATE,
    RG_LONG_ROW_ENTRY_RATE,
    RG_FETCH_SECONDS, /* that the smallest fetch adds */
    RG_PEER_SECONDS,
    RG_LINK_RATE,    /* of a rank, inside its host */
    RG_NETWORK_RATE, /* of a host, in each direction */
    RG_MACHINE_FIGURES
} rg_machine_figure;

typedef struct rg_machine {
    double figures[RG_MACHINE_FIGURES];
    bool measured[RG_MACHINE_FIGURES]; /* or else assumed */
} rg_machine;

/* What RG_LONG_ROW_ENTRY_RATE counts, given those rows' products and entries in A and C. */
static inline double rg_long_row_entries(double entries, double products) {
    return entries + products / 8;
}

rg_status rg_machine_parse(const char *json, rg_machine *machine);

/* Takes `description`, which may be NULL. NULL if memory ran out. */
json_t *rg_machine_describe(const rg_machine *machine, json_t *description);

/* Takes `value`, which may be NULL for want of memory, and allocates its text. */
rg_status rg_dump_json(json_t *value, size_t flags, char **json);

#endif

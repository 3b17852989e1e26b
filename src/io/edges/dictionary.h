/* Numbers the distinct names that one rank meets, and then those of all ranks. */
#ifndef RG_IO_EDGES_DICTIONARY_H
#define RG_IO_EDGES_DICTIONARY_H

#include "dist/matrix/axis.h"

/* A hash table. Threads may look names up together while nothing is added. */
typedef struct rg_dictionary {
    uint64_t seed;
    uint64_t *slots; /* 0, or some bits of a hash and the place of a record */
    uint64_t mask;
    int32_t *numerals; /* a short cut for names that are small whole numbers: 1 + their number */
    char *records;
    int64_t bytes, capacity;
    int32_t count;
} rg_dictionary;

typedef struct rg_lookup {
    const char *text; /* 8 more bytes may be read, and no digit follows a numeral */
    int32_t length;
    int32_t number; /* the answer; -1 if the name is missing */
    uint64_t hash;  /* set if it is missing */
} rg_lookup;

/* So many lookups wait for memory together. */
enum { RG_LOOKUPS_AT_ONCE = 64 };

/* Release the dictionary whatever the status. */
rg_status rg_dictionary_open(rg_dictionary *dictionary);
void rg_dictionary_release(rg_dictionary *dictionary);

/* Sets the numbers of at most RG_LOOKUPS_AT_ONCE names. */
void rg_dictionary_find(const rg_dictionary *dictionary, rg_lookup *lookups, int count);
/* Sets the numbers of names that were looked up, adding those that are missing. */
rg_status rg_dictionary_add(rg_dictionary *dictionary, rg_lookup *lookups, int64_t count);

/* Lists the names by their numbers, and releases the dictionary. */
rg_status rg_dictionary_list(rg_dictionary *dictionary, rg_names *names);

/* Collective, and agrees on `status` first. Makes an axis of all the ranks' names, each once: whole
 * numbers by their value, and then the rest by their bytes. Allocates `places`, even on failure,
 * and sets it to where each of this rank's names is on the axis. Releases `names`. */
rg_status rg_unite_names(rg_team *team, rg_status status, int threads, rg_names *names,
                         int64_t **places, rg_axis **axis);

#endif

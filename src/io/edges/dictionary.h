/* Numbers the distinct names that one rank meets, and then those of all ranks. */
#ifndef RG_IO_EDGES_DICTIONARY_H
#define RG_IO_EDGES_DICTIONARY_H

#include "dist/matrix/axis.h"
#include "io/text/decimal.h"

/* A numeral is a name that is a whole number below RG_NUMERALS, with no sign or leading zero. Its
 * number is its value, so it needs no lookup. Other names are numbered from RG_NUMERALS on. */
enum { RG_NUMERAL_DIGITS = 7, RG_NUMERALS = 10000000, RG_NUMERALS_PER_GROUP = 32 };

typedef struct rg_numeral_group {
    uint32_t met;   /* a bit for each numeral */
    int32_t before; /* how many were met in earlier groups; set when the names are listed */
} rg_numeral_group;

/* A set of numerals, and a hash table of the other names. Threads may look names up and meet
 * numerals together while nothing is added. */
typedef struct rg_dictionary {
    uint64_t seed;
    uint64_t *slots; /* 0, or some bits of a hash and the place of a record */
    uint64_t mask;
    rg_numeral_group *numerals;
    int32_t numeral_count; /* set when the names are listed */
    char *records;
    int64_t bytes, capacity;
    int32_t count; /* of records */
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

/* Returns the end of the digits at `text` if they are a numeral, and else NULL. */
static inline const char *rg_scan_numeral(const char *text, int32_t *numeral) {
    if (!rg_is_digit(*text))
        return NULL;
    uint64_t value = 0;
    const char *end = rg_scan_digits(text, &value);
    *numeral = (int32_t)value;
    return end - text <= (*text == '0' ? 1 : RG_NUMERAL_DIGITS) ? end : NULL;
}

static inline void rg_dictionary_meet(const rg_dictionary *dictionary, uint32_t numeral) {
    rg_numeral_group *group = &dictionary->numerals[numeral / RG_NUMERALS_PER_GROUP];
    uint32_t bit = 1U << numeral % RG_NUMERALS_PER_GROUP;
    if (!(__atomic_load_n(&group->met, __ATOMIC_RELAXED) & bit))
        __atomic_fetch_or(&group->met, bit, __ATOMIC_RELAXED);
}

/* Lists the names in the order of their numbers. Nothing can be looked up or added afterwards. */
rg_status rg_dictionary_list(rg_dictionary *dictionary, rg_names *names);
/* Replaces the numbers of names by their positions in that list. */
void rg_dictionary_locate(const rg_dictionary *dictionary, int32_t *numbers, int64_t count);

/* Collective, and agrees on `status` first. Makes an axis of all the ranks' names, each once: whole
 * numbers by their value, and then the rest by their bytes. Allocates `places`, even on failure,
 * and sets it to where each of this rank's names is on the axis. Releases `names`. */
rg_status rg_unite_names(rg_team *team, rg_status status, int threads, rg_names *names,
                         int64_t **places, rg_axis **axis);

#endif

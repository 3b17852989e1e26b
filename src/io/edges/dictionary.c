#include "io/edges/dictionary.h"

#include "core/memory.h"
#include "dist/matrix/entries.h"

#include <endian.h>
#include <stdlib.h>
#include <time.h>

enum {
    PLACE_BITS = 40,
    FIRST_SLOTS = 1 << 10,
    AHEAD = 16,
    GROUPS = RG_NUMERALS / RG_NUMERALS_PER_GROUP,
    MOST_RECORDS = INT32_MAX - RG_NUMERALS
};

/* The name's last word is padded with zeros. */
typedef struct record {
    int32_t number, length;
    uint64_t words[];
} record;

static int64_t record_bytes(int32_t length) {
    return (int64_t)sizeof(record) + (length + INT64_C(7)) / 8 * 8;
}

/* A place counts words from 1, so that no slot in use is 0. */
static inline record *record_of(const rg_dictionary *dictionary, uint64_t slot) {
    return (record *)(dictionary->records + 8 * ((slot & ((UINT64_C(1) << PLACE_BITS) - 1)) - 1));
}

static inline uint64_t word_at(const char *text, int32_t length, int32_t at) {
    uint64_t word = 0;
    memcpy(&word, text + at, sizeof word);
    return length - at >= 8 ? word : word & htole64((UINT64_C(1) << 8 * (length - at)) - 1);
}

static inline uint64_t hash_of(uint64_t hash, const char *text, int32_t length) {
    for (int32_t at = 0; at < length; at += 8) {
        __uint128_t product = (__uint128_t)(hash ^ word_at(text, length, at)) * 0x9e3779b97f4a7c15U;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    hash *= 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

static inline bool is_record_of(const record *held, const rg_lookup *name) {
    bool same = held->length == name->length;
    for (int32_t at = 0; same && at < name->length; at += 8)
        same = held->words[at / 8] == word_at(name->text, name->length, at);
    return same;
}

/* The first slot from `at` on that is empty or could be that of the hash. */
static inline uint64_t likely_slot(const rg_dictionary *dictionary, uint64_t hash, uint64_t at) {
    const uint64_t *slots = dictionary->slots;
    for (at &= dictionary->mask; slots[at] && (slots[at] ^ hash) >> PLACE_BITS;)
        at = (at + 1) & dictionary->mask;
    return at;
}

/* Sets the name's number, and returns its slot or the empty one that it would get. */
static inline uint64_t probe(const rg_dictionary *dictionary, rg_lookup *name, uint64_t at) {
    for (;; at = likely_slot(dictionary, name->hash, at + 1)) {
        uint64_t slot = dictionary->slots[at];
        if (!slot || is_record_of(record_of(dictionary, slot), name)) {
            name->number = slot ? record_of(dictionary, slot)->number : -1;
            return at;
        }
    }
}

/* Answers the numerals, and lists the other names. Returns how many those are. */
static int find_numerals(const rg_dictionary *dictionary, rg_lookup *lookups, int count,
                         rg_lookup **others) {
    int left = 0;
    for (rg_lookup *name = lookups; name < lookups + count; name++)
        if (name->length <= RG_NUMERAL_DIGITS &&
            rg_scan_numeral(name->text, &name->number) == name->text + name->length)
            rg_dictionary_meet(dictionary, name->number);
        else
            others[left++] = name;
    return left;
}

void rg_dictionary_find(const rg_dictionary *dictionary, rg_lookup *lookups, int count) {
    uint64_t likely[RG_LOOKUPS_AT_ONCE];
    rg_lookup *names[RG_LOOKUPS_AT_ONCE];
    count = find_numerals(dictionary, lookups, count, names);
    for (int i = 0; i < count; i++) {
        names[i]->hash = hash_of(dictionary->seed, names[i]->text, names[i]->length);
        __builtin_prefetch(&dictionary->slots[names[i]->hash & dictionary->mask]);
    }
    for (int i = 0; i < count; i++) {
        likely[i] = likely_slot(dictionary, names[i]->hash, names[i]->hash);
        if (dictionary->slots[likely[i]]) {
            const char *held = (char *)record_of(dictionary, dictionary->slots[likely[i]]);
            __builtin_prefetch(held);
            __builtin_prefetch(held + record_bytes(names[i]->length) - 1);
        }
    }
    for (int i = 0; i < count; i++)
        probe(dictionary, names[i], likely[i]);
}

static uint64_t slot_for(uint64_t hash, int64_t offset) {
    return hash >> PLACE_BITS << PLACE_BITS | (uint64_t)(offset / 8 + 1);
}

static rg_status make_slots(rg_dictionary *dictionary, int64_t count) {
    free(dictionary->slots);
    RG_TRY(rg_host_alloc_zeroed(count, sizeof(uint64_t), &dictionary->slots, "a table of names"));
    rg_prefer_huge_pages(dictionary->slots, (size_t)count * sizeof(uint64_t));
    dictionary->mask = (uint64_t)count - 1;
    for (int64_t offset = 0; offset < dictionary->bytes;) {
        uint64_t homes[AHEAD], slots[AHEAD];
        int held = 0;
        for (; held < AHEAD && offset < dictionary->bytes; held++) {
            const record *name = (record *)(dictionary->records + offset);
            uint64_t hash = hash_of(dictionary->seed, (const char *)name->words, name->length);
            homes[held] = hash & dictionary->mask;
            slots[held] = slot_for(hash, offset);
            __builtin_prefetch(&dictionary->slots[homes[held]]);
            offset += record_bytes(name->length);
        }
        for (int i = 0; i < held; i++) {
            while (dictionary->slots[homes[i]])
                homes[i] = (homes[i] + 1) & dictionary->mask;
            dictionary->slots[homes[i]] = slots[i];
        }
    }
    return RG_OK;
}

/* The seed keeps a file from being made of names that collide. No result depends on it. */
rg_status rg_dictionary_open(rg_dictionary *dictionary) {
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    *dictionary = (rg_dictionary){.seed = (uint64_t)now.tv_nsec * 0xd6e8feb86659fd93U};
    /* Only the pages that are written take memory. */
    RG_TRY(rg_host_alloc_zeroed(GROUPS, sizeof(rg_numeral_group), &dictionary->numerals,
                                "a table of names"));
    return make_slots(dictionary, FIRST_SLOTS);
}

static rg_status insert(rg_dictionary *dictionary, rg_lookup *name, uint64_t at) {
    int64_t end = dictionary->bytes + record_bytes(name->length);
    if (dictionary->count == MOST_RECORDS || end >> PLACE_BITS)
        return rg_fail(RG_BAD_INPUT,
                       "one rank's part has over the limit of %d names; use more ranks",
                       MOST_RECORDS);
    if (end > dictionary->capacity) {
        RG_TRY(rg_host_resize(2 * end, 1, &dictionary->records, "a table of names"));
        dictionary->capacity = 2 * end;
        rg_prefer_huge_pages(dictionary->records, (size_t)dictionary->capacity);
    }
    record *added = (record *)(dictionary->records + dictionary->bytes);
    added->number = name->number = RG_NUMERALS + dictionary->count++;
    added->length = name->length;
    for (int32_t i = 0; i < name->length; i += 8)
        added->words[i / 8] = word_at(name->text, name->length, i);
    dictionary->slots[at] = slot_for(name->hash, dictionary->bytes);
    dictionary->bytes = end;
    bool crowded = (uint64_t)dictionary->count > dictionary->mask / 2;
    return crowded ? make_slots(dictionary, 2 * (int64_t)(dictionary->mask + 1)) : RG_OK;
}

rg_status rg_dictionary_add(rg_dictionary *dictionary, rg_lookup *lookups, int64_t count) {
    for (rg_lookup *name = lookups; name < lookups + count; name++) {
        if (lookups + count - name > AHEAD) {
            __builtin_prefetch(&dictionary->slots[name[AHEAD].hash & dictionary->mask]);
            __builtin_prefetch(name[AHEAD].text);
        }
        uint64_t at = probe(dictionary, name, likely_slot(dictionary, name->hash, name->hash));
        if (name->number < 0)
            RG_TRY(insert(dictionary, name, at));
    }
    return RG_OK;
}

static rg_status list_numerals(rg_dictionary *dictionary, rg_names *names) {
    for (int64_t g = 0; g < GROUPS; g++) {
        rg_numeral_group *group = &dictionary->numerals[g];
        if (group->met)
            group->before = dictionary->numeral_count;
        for (uint32_t left = group->met; left; left &= left - 1, dictionary->numeral_count++) {
            char text[RG_DECIMAL_BYTES];
            char *end = rg_print_unsigned(text, g * RG_NUMERALS_PER_GROUP + __builtin_ctz(left));
            RG_TRY(rg_names_add(names, text, (size_t)(end - text)));
        }
    }
    return RG_OK;
}

rg_status rg_dictionary_list(rg_dictionary *dictionary, rg_names *names) {
    free(dictionary->slots);
    dictionary->slots = NULL;
    rg_status status = list_numerals(dictionary, names);
    for (int64_t offset = 0; offset < dictionary->bytes && status == RG_OK;) {
        const record *name = (record *)(dictionary->records + offset);
        status = rg_names_add(names, (const char *)name->words, (size_t)name->length);
        offset += record_bytes(name->length);
    }
    free(dictionary->records);
    dictionary->records = NULL;
    return status;
}

void rg_dictionary_locate(const rg_dictionary *dictionary, int32_t *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t number = numbers[i], lower = (1U << number % RG_NUMERALS_PER_GROUP) - 1;
        if (number < RG_NUMERALS) {
            rg_numeral_group group = dictionary->numerals[number / RG_NUMERALS_PER_GROUP];
            numbers[i] = group.before + __builtin_popcount(group.met & lower);
        } else {
            numbers[i] += dictionary->numeral_count - RG_NUMERALS;
        }
    }
}

void rg_dictionary_release(rg_dictionary *dictionary) {
    free(dictionary->slots);
    free(dictionary->numerals);
    free(dictionary->records);
    *dictionary = (rg_dictionary){0};
}

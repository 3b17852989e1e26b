#include "core/algebra.h"

#include <stdio.h>
#include <string.h>

#define TYPE_ROW(identifier, name, bytes) {name, bytes},
static const struct {
    const char *name;
    size_t bytes;
} types[] = {RG_TYPES(TYPE_ROW)};

#define SEMIRING_ROW(identifier, name, add, multiply, domain) {name, RG_##domain},
static const struct {
    const char *name;
    rg_domain domain;
} semirings[] = {RG_SEMIRINGS(SEMIRING_ROW)};

const char *rg_type_name(rg_type type) {
    return types[type].name;
}

size_t rg_type_bytes(rg_type type) {
    return types[type].bytes;
}

bool rg_type_is_complex(rg_type type) {
    return type == RG_C64 || type == RG_C128;
}

bool rg_type_is_integer(rg_type type) {
    return type == RG_I64 || type == RG_U64;
}

const char *rg_semiring_name(rg_semiring semiring) {
    return semirings[semiring].name;
}

bool rg_semiring_takes(rg_semiring semiring, rg_type type) {
    rg_domain domain = semirings[semiring].domain;
    if (type == RG_BOOL || domain == RG_BOOLEAN)
        return type == RG_BOOL && domain == RG_BOOLEAN;
    return domain == RG_NUMERIC || !rg_type_is_complex(type);
}

rg_status rg_check_semiring(rg_semiring semiring, rg_type type) {
    if (rg_semiring_takes(semiring, type))
        return RG_OK;
    char taken[8 * RG_TYPE_COUNT] = "";
    for (int each = 0; each < RG_TYPE_COUNT; each++) {
        size_t used = strlen(taken);
        if (rg_semiring_takes(semiring, (rg_type)each))
            (void)snprintf(taken + used, sizeof taken - used, "%s%s", used ? ", " : "",
                           rg_type_name((rg_type)each));
    }
    return rg_fail(RG_BAD_INPUT, "the semiring %s does not take the type %s; it takes %s%s",
                   rg_semiring_name(semiring), rg_type_name(type), taken,
                   type == RG_BOOL ? ", and bool goes with or-and" : "");
}

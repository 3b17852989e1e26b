#include "diagnostics/machine.h"

#include "core/c_locale.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    double least, most;
} FIGURES[RG_MACHINE_FIGURES] = {
    [RG_RANKS_PER_HOST] = {"ranks_per_host", 1, 1 << 20},
    [RG_START_SECONDS] = {"start_seconds", 0, 1e6},
    [RG_UNEVEN_SECONDS] = {"uneven_seconds", 0, 1e6},
    [RG_PRODUCT_RATE] = {"products_per_second", 1, 1e18},
    [RG_ENTRY_RATE] = {"entries_per_second", 1, 1e18},
    [RG_SCATTERED_ROW_RATE] = {"scattered_rows_per_second", 1, 1e18},
    [RG_SCATTERED_PRODUCT_RATE] = {"scattered_products_per_second", 1, 1e18},
    [RG_LONG_ROW_ENTRY_RATE] = {"long_row_entries_per_second", 1, 1e18},
    [RG_FETCH_SECONDS] = {"fetch_seconds", 0, 1e6},
    [RG_PEER_SECONDS] = {"peer_seconds", 0, 1e6},
    [RG_LINK_RATE] = {"link_bytes_per_second", 1, 1e18},
    [RG_NETWORK_RATE] = {"network_bytes_per_second", 1, 1e18},
};

static rg_status take_figure(const char *name, const json_t *value, bool measured,
                             rg_machine *machine) {
    int i = 0;
    while (i < RG_MACHINE_FIGURES && strcmp(name, FIGURES[i].name) != 0)
        i++;
    if (i == RG_MACHINE_FIGURES)
        return rg_fail(RG_BAD_INPUT,
                       "unknown figure \"%.60s\"; rowgemm doctor --machine writes all", name);
    if (!isnan(machine->figures[i]))
        return rg_fail(RG_BAD_INPUT, "%s is both measured and assumed", name);
    double number = json_is_number(value) ? json_number_value(value) : -1;
    bool whole = i == RG_RANKS_PER_HOST;
    if (number < FIGURES[i].least || number > FIGURES[i].most || (whole && number != floor(number)))
        return rg_fail(RG_BAD_INPUT, "%s must be a %snumber from %.0f to %.0f", name,
                       whole ? "whole " : "", FIGURES[i].least, FIGURES[i].most);
    machine->figures[i] = number;
    machine->measured[i] = measured;
    return RG_OK;
}

static rg_status take_figures(json_t *file, rg_machine *machine) {
    const char *key = NULL, *name = NULL;
    json_t *group = NULL, *value = NULL;
    for (int i = 0; i < RG_MACHINE_FIGURES; i++)
        machine->figures[i] = NAN;
    json_object_foreach(file, key, group) {
        bool measured = strcmp(key, "measured") == 0;
        if (strcmp(key, "description") == 0)
            continue;
        if ((!measured && strcmp(key, "assumed") != 0) || !json_is_object(group))
            return rg_fail(RG_BAD_INPUT,
                           "at \"%.60s\": a machine has a description, and the objects "
                           "\"measured\" and \"assumed\"",
                           key);
        json_object_foreach(group, name, value) {
            RG_TRY(take_figure(name, value, measured, machine));
        }
    }
    for (int i = 0; i < RG_MACHINE_FIGURES; i++)
        if (isnan(machine->figures[i]))
            return rg_fail(RG_BAD_INPUT, "%s is neither measured nor assumed", FIGURES[i].name);
    return RG_OK;
}

rg_status rg_machine_parse(const char *json, rg_machine *machine) {
    json_error_t error;
    locale_t callers = rg_enter_c_locale();
    json_t *file = json_loads(json, JSON_REJECT_DUPLICATES, &error);
    rg_leave_c_locale(callers);
    rg_status status = file ? take_figures(file, machine)
                            : rg_fail(RG_BAD_INPUT, "line %d, column %d: %s", error.line,
                                      error.column, error.text);
    json_decref(file);
    return status;
}

json_t *rg_machine_describe(const rg_machine *machine, json_t *description) {
    json_t *all = json_pack("{so* s{} s{}}", "description", description, "measured", "assumed");
    for (int i = 0; i < RG_MACHINE_FIGURES; i++) {
        double figure = machine->figures[i];
        json_t *value =
            i == RG_RANKS_PER_HOST ? json_integer((json_int_t)figure) : json_real(figure);
        json_t *group = json_object_get(all, machine->measured[i] ? "measured" : "assumed");
        if (json_object_set_new(group, FIGURES[i].name, value) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

rg_status rg_dump_json(json_t *value, size_t flags, char **json) {
    locale_t callers = rg_enter_c_locale();
    *json = value ? json_dumps(value, flags) : NULL;
    rg_leave_c_locale(callers);
    json_decref(value);
    return *json ? RG_OK : rg_fail(RG_NO_MEMORY, "out of memory for the answer's text");
}

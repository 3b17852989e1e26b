#include "core/clock.h"

#include <omp.h>

const char *rg_phase_name(rg_phase phase) {
    static const char *const names[RG_PHASE_COUNT] = {"plan",     "pack",    "exchange", "assemble",
                                                      "symbolic", "numeric", "prune",    "output"};
    return names[phase];
}

void rg_clock_enter(rg_clock *clock, rg_phase phase) {
    if (phase == clock->phase)
        return;
    double now = omp_get_wtime();
    if (clock->phase != RG_PHASE_COUNT) {
        clock->seconds[clock->phase] += now - clock->since;
        if (clock->profiler.pop)
            clock->profiler.pop();
    }
    if (phase != RG_PHASE_COUNT && clock->profiler.push)
        clock->profiler.push(rg_phase_name(phase));
    clock->phase = phase;
    clock->since = now;
}

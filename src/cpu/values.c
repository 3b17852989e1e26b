#include "core/values.h"
#include "cpu/cpu.h"

const rg_value_ops rg_cpu_value_ops = {0};

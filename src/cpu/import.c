#include "core/import.h"
#include "cpu/cpu.h"

const rg_import_ops rg_cpu_import_ops = {0};

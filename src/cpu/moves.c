#include "core/moves.h"
#include "cpu/cpu.h"

const rg_move_ops rg_cpu_move_ops = {0};

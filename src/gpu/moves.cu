#include "core/moves.h"
#include "gpu/device.h"

const rg_move_ops rg_gpu_move_ops = {};

#include "core/values.h"
#include "gpu/device.h"

const rg_value_ops rg_gpu_value_ops = {};

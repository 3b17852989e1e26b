#include "core/import.h"
#include "gpu/device.h"

const rg_import_ops rg_gpu_import_ops = {};

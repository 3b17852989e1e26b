#include "core/limits.h"

rg_limit_table rg_limits = {
    .message_bytes = INT64_C(1) << 30,
    .io_bytes = INT64_C(1) << 30,
    .narrow_columns = INT32_MAX,
    .shared_bytes = INT32_MAX,
    .multiprocessors = INT32_MAX,
    .slotted_bytes = 8 << 20,
    .polled_products = INT64_C(1) << 30,
    .tall_entries = 256,
};

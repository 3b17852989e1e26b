/* What goes round each run of a product: its budget, its name for Nsight and its statistics. */
#include "api/product.h"
#include "gpu/gpu.h"

void rg_product_begin(const rowgemm_product *product) {
    rg_set_budget(product->context, product->options);
    product->context->backend->kernels_used_count = 0;
    const rg_team *team = &product->context->team;
    memset(team->sent_to, 0, (size_t)team->size * sizeof *team->sent_to);
    rg_phase_begin(product->context, "multiply");
}

/* The bytes of preparing count only where the run counted them, as a plan's later ones do not. */
static int list_peers(const rowgemm_product *product, const rg_run_stats *run) {
    const rg_team *team = &product->context->team;
    int64_t preparing = run->bytes_sent;
    int count = 0;
    for (int rank = 0; rank < team->size; rank++)
        preparing -= team->sent_to[rank];
    for (int rank = 0; rank < team->size; rank++) {
        int64_t bytes = team->sent_to[rank] + (preparing > 0 ? product->sent_to[rank] : 0);
        if (bytes > 0)
            product->context->peers[count++] = (rowgemm_peer){rank, bytes};
    }
    return count;
}

static const char *partition_name(const rowgemm_product *product) {
    static const char *const names[] = {[RG_PARTITION_ROWS] = "rows",
                                        [RG_PARTITION_NNZ] = "nnz",
                                        [RG_PARTITION_FLOPS] = "flops",
                                        [RG_PARTITION_GIVEN] = "given",
                                        [RG_PARTITION_LOCAL_ROWS] = "given"};
    const rg_operand *first = &product->chain->operands[0];
    rg_partition partition = product->chain->options.partition;
    bool callers = product->caller_split && !first->transposed;
    if (partition == RG_PARTITION_GIVEN && !callers && rg_layout_is_even(&first->matrix.layout))
        partition = RG_PARTITION_ROWS;
    return names[partition];
}

rg_status rg_product_end(const rowgemm_product *product, rg_status status,
                         const rg_run_stats *run) {
    rowgemm_context *context = product->context;
    rg_backend *backend = context->backend;
    rg_phase_end();
    RG_TRY(status);

    for (int i = 0; i < RG_PHASE_COUNT; i++)
        context->phases[i] = (rowgemm_phase){rg_phase_name((rg_phase)i), run->clock.seconds[i]};
    for (int i = 0; i < backend->kernels_used_count; i++)
        context->kernels[i] =
            (rowgemm_kernel_use){backend->kernels_used[i].name, backend->kernels_used[i].rows};
    const rg_chain *chain = product->chain;
    context->statistics = (rowgemm_statistics){
        .rows = chain->rows,
        .cols = chain->cols,
        .nnz = run->total_nnz,
        .type = rg_type_name(chain->options.type),
        .semiring = rg_semiring_name(product->how.semiring),
        .partition = partition_name(product),
        .algorithm = chain->outer ? "outer" : "fetch",
        .local_nnz = run->nnz,
        .reused = run->reused,
        .prepare_seconds = product->prepare_seconds,
        .products = run->products,
        .batches = run->batches,
        .rows_fetched = run->fetched.rows,
        .bytes_fetched = run->fetched.bytes,
        .bytes_sent = run->bytes_sent,
        .bytes_between_hosts = run->bytes_between_nodes,
        .peer_count = list_peers(product, run),
        .peers = context->peers,
        .peak_bytes = run->peak_bytes,
        .pool_peak_bytes = backend->on_device ? rg_gpu_pool_peak_bytes(backend) : 0,
        .seconds = run->seconds,
        .phase_count = RG_PHASE_COUNT,
        .kernel_count = backend->kernels_used_count,
        .phases = context->phases,
        .kernels = context->kernels,
    };
    return RG_OK;
}

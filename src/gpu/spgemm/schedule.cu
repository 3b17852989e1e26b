#include "gpu/spgemm/schedule.cuh"

#include <algorithm>

namespace rg {
namespace {

#define RG_BY_SIZE(family)                                                                         \
    { family ".0", family ".1", family ".2", family ".3", family ".4", family ".5" }
#define RG_BY_BIN(phase)                                                                           \
    {                                                                                              \
        {}, {}, {phase ".dense"}, {phase ".stencil"}, {}, {phase ".copy"},                         \
            RG_BY_SIZE(phase ".merge"), RG_BY_SIZE(phase ".sort"), RG_BY_SIZE(phase ".hash"),      \
            RG_BY_SIZE(phase ".rank"), RG_BY_SIZE(phase ".bitmap"), RG_BY_SIZE(phase ".tree"),     \
            {phase ".ranges"}, {phase ".dot"}, RG_BY_SIZE(phase ".mask-group"),                    \
            RG_BY_SIZE(phase ".mask-block"),                                                       \
            {phase ".split-bitmap", phase ".split-tree", phase ".split-entries",                   \
             phase ".split-global"},                                                               \
    }
const char *const bin_names[][FAMILIES][SIZES] = {RG_BY_BIN("count"), RG_BY_BIN("fill")};

struct Launch {
    int bin;
    RowList rows;
};

/* The largest blocks count double, as they fill a multiprocessor however little they have to do. */
int64_t lanes_a_row(int bin) {
    Family family = family_of(bin);
    if (family < RANK || family == MASK_GROUP)
        return family == MERGE ? 1 : WARP;
    return block_threads(size_of(bin)) * (size_of(bin) >= PIECE_BLOCK ? 2 : 1);
}

bool is_filled_ahead(const Args &args, int bin) {
    return args.room_ahead > 0 && follows_mask(family_of(bin));
}

/* A bin too small to fill the device is launched with the next larger size, which saves a launch. A
 * sort cannot, because a larger size leaves fewer bits for the column. */
bool joins_larger(const rg_gpu *gpu, const Args &args, int bin, uint32_t rows, int larger) {
    constexpr int few_warps = 32; /* for each multiprocessor */
    Family family = family_of(bin);
    bool keys_fit = uint32_t(args.geometry.cols) <= UINT32_MAX / sort_products(GROUP_SIZES - 1);
    if (family != family_of(larger) || family == SPLIT || (family == SORT && !keys_fit))
        return false;
    return rows * lanes_a_row(larger) <= int64_t(few_warps) * WARP * gpu->multiprocessors;
}

/* The heaviest rows come first, so that the light ones fill the gaps that they leave. Merging
 * comes next, since a thread's loads follow each other and so take long even for few rows. */
int list_launches(rg_gpu *gpu, const Args &args, const Bins &bins, Phase phase, Family least,
                  Launch *launches) {
    int count = 0;
    for (int bin = BINS - 1; bin >= bin_of(least); bin--) {
        bool idle = phase == COUNTING ? family_of(bin) == RANGES : is_filled_ahead(args, bin);
        if (bins.rows[bin] == 0 || idle)
            continue;
        if (count > 0 && joins_larger(gpu, args, bin, bins.rows[bin], launches[count - 1].bin))
            launches[count - 1].rows = bins.rows_of(args, bin, launches[count - 1].bin);
        else if (family_of(bin) == SPLIT)
            launches[count++] = {bin, {nullptr, int32_t(bins.pieces[size_of(bin)])}};
        else
            launches[count++] = {bin, bins.rows_of(args, bin, bin)};
        int taker = launches[count - 1].bin;
        rg_note_kernel(&gpu->backend, bin_names[phase][family_of(taker)][size_of(taker)],
                       bins.rows[bin]);
    }
    for (int i = 2; i < count; i++) {
        if (family_of(launches[i].bin) == MERGE)
            std::rotate(launches + 1, launches + i, launches + i + 1);
    }
    return count;
}

} // namespace

RowList Bins::rows_of(const Args &args, int first, int last) const {
    uint32_t before = 0;
    uint32_t count = 0;
    for (int bin = 0; bin <= last; bin++)
        (bin < first ? before : count) += rows[bin];
    return {count == uint32_t(args.rows) && !args.order ? nullptr : list + before, int32_t(count)};
}

rg_status run_bins(rg_gpu *gpu, const Args &args, const Bins &bins, Phase phase, Family least,
                   BinLauncher launcher, BinLauncher filler) {
    const char *doing = "ordering streams";
    Launch launches[BINS];
    int count = list_launches(gpu, args, bins, phase, least, launches);
    if (count > 1)
        RG_TRY(rg_cuda(cudaEventRecord(gpu->fork, gpu->stream), doing));

    rg_status status = RG_OK;
    int forked = 0;
    for (int i = 0; i < count && status == RG_OK; i++) {
        int lane = i % (RG_GPU_BIN_STREAMS + 1);
        cudaStream_t stream = lane == 0 ? gpu->stream : gpu->bin_streams[lane - 1];
        if (lane > forked) {
            forked = lane;
            status = rg_cuda(cudaStreamWaitEvent(stream, gpu->fork, 0), doing);
        }
        BinLauncher launch_bin = is_filled_ahead(args, launches[i].bin) ? filler : launcher;
        if (status == RG_OK)
            status = launch_bin(args, launches[i].bin, launches[i].rows, stream);
    }
    /* Joined after a failure too: the caller is about to release what the kernels use. */
    for (int i = 0; i < forked; i++)
        RG_TRY(rg_gpu_follow(gpu, gpu->bin_streams[i], gpu->stream));
    return status;
}

} // namespace rg

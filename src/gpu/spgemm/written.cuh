/* Goes over the entries of C that a fill has written, whatever the lengths of its rows. */
#ifndef RG_GPU_SPGEMM_WRITTEN_CUH
#define RG_GPU_SPGEMM_WRITTEN_CUH

#include "gpu/spgemm/launches.cuh"

namespace rg {

/* Rows of another class may not be written yet. */
template <class Visit>
__global__ void visit_written(const Args args, Visit visit) {
    int64_t end = args.c_offsets[args.rows];
#pragma unroll 4
    for (int64_t at = args.c_offsets[0] + thread_index(); at < end;
         at += int64_t(gridDim.x) * blockDim.x) {
        if (!args.row_class || is_wanted(args, row_of_entry(args.c_offsets, args.rows, at)))
            visit(at);
    }
}

template <class Visit>
rg_status for_each_written(const rg_gpu *gpu, const Args &args, int64_t entries, Visit visit) {
    constexpr int threads = 1024;
    return launch(visit_written<Visit>, striding_grid(gpu, entries, threads), gpu->stream, args,
                  visit);
}

} // namespace rg

#endif

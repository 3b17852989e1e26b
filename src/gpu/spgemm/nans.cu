/* A NaN's sign and payload follow the order of operands, which the compiler picks anew in each
 * kernel. So under --reproducible every NaN becomes the positive quiet one. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

/* The real numbers of a row of C. Rows of another class may not be written yet. */
struct PartsOfRow {
    Args args;
    int parts;
    __device__ rows::Span operator()(int64_t row) const {
        int taken = is_wanted(args, row) ? parts : 0;
        return {taken * args.c_offsets[row], taken * args.c_offsets[row + 1], 0};
    }
};

/* Works on the bits, since a compiler may treat all NaNs as one. Shifting drops the sign. */
template <class Bits>
struct Unify {
    Bits *parts;
    Bits infinity;
    __device__ void operator()(int64_t at, int64_t) const {
        if (parts[at] << 1 > infinity << 1)
            parts[at] = infinity | infinity >> 1;
    }
};

} // namespace

rg_status unify_nans(rg_gpu *gpu, const Args &args, rg_type type) {
    auto unify = [&](auto infinity) {
        using Bits = decltype(infinity);
        return rows::for_each_entry(&gpu->backend, args.rows,
                                    PartsOfRow{args, int(rg_type_bytes(type) / sizeof(Bits))},
                                    Unify<Bits>{static_cast<Bits *>(args.c_values), infinity});
    };
    if (type == RG_F32 || type == RG_C64)
        return unify(uint32_t(0xff) << 23);
    return type == RG_F64 || type == RG_C128 ? unify(uint64_t(0x7ff) << 52) : RG_OK;
}

} // namespace rg

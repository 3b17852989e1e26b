/* A NaN's sign and payload follow the order of operands, which the compiler picks anew in each
 * kernel. So under --reproducible every NaN becomes the positive quiet one. */
#include "gpu/spgemm/written.cuh"

namespace rg {
namespace {

/* Works on the bits, since a compiler may treat all NaNs as one. Shifting drops the sign. */
template <class Bits>
struct Unify {
    Bits *parts;
    int parts_a_value;
    Bits infinity;

    __device__ void operator()(int64_t entry) const {
        for (int64_t at = entry * parts_a_value; at < (entry + 1) * parts_a_value; at++) {
            if (parts[at] << 1 > infinity << 1)
                parts[at] = infinity | infinity >> 1;
        }
    }
};

} // namespace

rg_status unify_nans(const rg_gpu *gpu, const Args &args, int64_t entries, rg_type type) {
    auto unify = [&](auto infinity) {
        using Bits = decltype(infinity);
        return for_each_written(gpu, args, entries,
                                Unify<Bits>{static_cast<Bits *>(args.c_values),
                                            int(rg_type_bytes(type) / sizeof(Bits)), infinity});
    };
    if (type == RG_F32 || type == RG_C64)
        return unify(uint32_t(0xff) << 23);
    return type == RG_F64 || type == RG_C128 ? unify(uint64_t(0x7ff) << 52) : RG_OK;
}

} // namespace rg

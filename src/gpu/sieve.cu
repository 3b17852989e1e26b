/* Marks the entries that pass, counts the marks, and copies those entries. */
#include "gpu/sieve.h"

#include "core/block.h"
#include "core/sieve.h"
#include "gpu/entries.cuh"
#include "gpu/prune_keys.cuh"

namespace rg::entries {
namespace {

struct Passes {
    rg_type type;
    rg_sieve sieve;
    rg_csr c;
    bool tests_places;

    __device__ bool operator()(Entry entry) const {
        if (tests_places &&
            !rg_place_passes(&sieve.rules, rg_doubled_diagonal(&sieve.rules, entry.row),
                             c.columns[entry.at]))
            return false;
        if (!sieve.rules.drop && !sieve.rules.at_least)
            return true;
        const rg_scalar x = rg_load(type, c.values, entry.at);
        if (rg_has_two_parts(type))
            return rg_value_passes(&sieve, RG_F64,
                                   rg_floating(prune::modulus(x.real, x.imaginary), 0));
        return rg_value_passes(&sieve, type, x);
    }
};

struct KeptOffset {
    rg_csr c, kept;
    Marks marks;
    __device__ void operator()(int64_t row) const {
        kept.offsets[row] = marks.before(c.offsets[row] - c.offsets[0]);
    }
};

struct CopyMarked {
    rg_csr c, kept;
    Marks marks;
    size_t value_bytes;

    template <class Item>
    __device__ void copy_value(int64_t to, int64_t from) const {
        static_cast<Item *>(kept.values)[to] = static_cast<const Item *>(c.values)[from];
    }

    __device__ void operator()(Entry entry) const {
        if (!marks.has(entry.index))
            return;
        const int64_t to = marks.before(entry.index);
        kept.columns[to] = c.columns[entry.at];
        if (value_bytes == sizeof(uint32_t))
            copy_value<uint32_t>(to, entry.at);
        else if (value_bytes == sizeof(uint64_t))
            copy_value<uint64_t>(to, entry.at);
        else if (value_bytes == sizeof(uint4))
            copy_value<uint4>(to, entry.at);
    }
};

} // namespace
} // namespace rg::entries

rg_status rg_gpu_sieve(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept) {
    using namespace rg::entries;
    const bool tests_places = rg_pruning_tests_places(pruning);
    Marking passed(backend);
    *kept = {};
    RG_TRY(
        passed.mark(*c, tests_places, Passes{type, rg_sieve_for(type, pruning), *c, tests_places}));
    if (passed.total == c->nnz)
        return RG_OK;
    *kept = {c->rows, c->cols, passed.total, nullptr, nullptr, nullptr};
    RG_TRY(rg_csr_alloc(backend, type, kept, "the pruned rows"));
    RG_TRY(for_each_index(backend, c->rows + 1, KeptOffset{*c, *kept, passed.marks}));
    return for_each(backend, *c, false, CopyMarked{*c, *kept, passed.marks, rg_type_bytes(type)});
}

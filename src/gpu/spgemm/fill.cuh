/* Launches the filling kernel of a bin, for any type and semiring. */
#ifndef RG_GPU_SPGEMM_FILL_CUH
#define RG_GPU_SPGEMM_FILL_CUH

#include "gpu/spgemm/bitmap.cuh"
#include "gpu/spgemm/copy.cuh"
#include "gpu/spgemm/dense.cuh"
#include "gpu/spgemm/dispatch.cuh"
#include "gpu/spgemm/hash.cuh"
#include "gpu/spgemm/launches.cuh"
#include "gpu/spgemm/merge.cuh"
#include "gpu/spgemm/narrow.cuh"
#include "gpu/spgemm/one_pass.cuh"
#include "gpu/spgemm/ordered.cuh"
#include "gpu/spgemm/places.cuh"
#include "gpu/spgemm/ranges.cuh"
#include "gpu/spgemm/rank.cuh"
#include "gpu/spgemm/semiring.cuh"
#include "gpu/spgemm/sort.cuh"
#include "gpu/spgemm/stencil.cuh"
#include "gpu/spgemm/tree.cuh"

namespace rg {

template <class S>
rg_status fill_rows(const Args &args, int bin, RowList rows, cudaStream_t stream) {
    if (family_of(bin) == ONE_PASS)
        return launch_one_pass<S>(args, rows, stream);
    if (family_of(bin) == DENSE)
        return launch_fill_dense<S>(args, stream);
    if (family_of(bin) == STENCIL)
        return launch_fill_by_stencil<S>(args, rows, stream);
    if (family_of(bin) == COPY)
        return launch_fill_by_copy<S>(args, rows, stream);
    if (family_of(bin) == MERGE)
        return with_size<MERGE_SIZES>(size_of(bin), [&](auto size) {
            return launch(fill_by_merge<merge_ways(size.value), S>, merge_grid(rows), stream, args,
                          rows);
        });
    if (follows_mask(family_of(bin)))
        return launch_by_mask<S>(args, bin, rows, stream);
    if constexpr (S::has_values) {
        if (args.places.starts && (family_of(bin) == SORT || family_of(bin) == HASH))
            return launch_fill_by_places<S>(args, size_of(bin), rows, stream);
    }
    if (family_of(bin) == SORT)
        return with_size<GROUP_SIZES>(size_of(bin), [&](auto size) {
            return launch_fill_by_sort<size.value, S>(args, rows, stream);
        });
    if (family_of(bin) == HASH)
        return with_size<GROUP_SIZES>(size_of(bin), [&](auto size) {
            return launch_fill_by_hash<size.value, S>(args, rows, stream);
        });

    TaskList tasks = tasks_of(args, bin, rows);
    if (uses_ranks(args, bin))
        RG_TRY(launch(fill_by_rank<S>,
                      tasks.grid(Geometry::rank_bytes(tasks.size, args.geometry.value_bytes)),
                      stream, args, tasks));
    if (family_of(bin) == RANK)
        return RG_OK;
    if constexpr (S::has_values) {
        if (family_of(bin) == RANGES)
            return launch(fill_by_ranges<S>, tasks.grid(args.geometry.block_bytes(tasks.size)),
                          stream, args, tasks);
    }
    if (bin == bin_of(SPLIT, SPLIT_GLOBAL)) {
        RG_TRY(launch(rank_global_marks<S>, tasks.grid(0), stream, args, tasks));
        if constexpr (S::has_values)
            return args.adds_narrow ? launch_add_narrow<S>(args, tasks, stream)
                   : args.ordering  ? launch_add_in_order<S>(args, tasks, stream)
                                    : launch_add_globally<S>(args, tasks, stream);
        else
            return RG_OK;
    }
    if (S::has_values && tasks.shares_columns)
        RG_TRY(launch(clear_shared_rows<S>, tasks.grid(0), stream, args, tasks));
    bool in_order = args.geometry.in_order;
    constexpr bool VALUED = S::has_values; /* a pattern has no order and no largest entries */
    auto bitmap = in_order               ? fill_by_bitmap<S, VALUED, VALUED>
                  : args.selection.k > 0 ? fill_by_bitmap<S, false, VALUED>
                                         : fill_by_bitmap<S, false, false>;
    auto tree = in_order ? fill_by_tree<S, VALUED> : fill_by_tree<S, false>;
    return launch(uses_bitmap(bin) ? bitmap : tree,
                  tasks.grid(args.geometry.block_bytes(tasks.size)), stream, args, tasks);
}

/* CUDA loads all of a source file's kernels at once, so the usual ones have files of their own. */
extern template rg_status fill_rows<Semiring<float, PLUS, TIMES>>(const Args &, int, RowList,
                                                                  cudaStream_t);
extern template rg_status fill_rows<Semiring<double, PLUS, TIMES>>(const Args &, int, RowList,
                                                                   cudaStream_t);

/* NULL where the semiring does not take the type. */
template <class T, class Add, class Multiply, rg_domain DOMAIN_OF, rg_semiring SEMIRING>
BinLauncher filler_if_defined() {
    if constexpr (DOMAIN_OF == RG_BOOLEAN || (DOMAIN_OF == RG_ORDERED && is_complex<T>))
        return nullptr;
    else if constexpr (std::is_same_v<T, Unsigned> && std::is_same_v<Add, PLUS> &&
                       (std::is_same_v<Multiply, TIMES> || std::is_same_v<Multiply, PAIR>))
        return filler_for_I64(SEMIRING); /* sums that wrap have the same bits */
    else
        return fill_rows<Semiring<T, Add, Multiply>>;
}

template <class T>
BinLauncher filler_of(rg_semiring semiring) {
#define RG_FILLER(identifier, name, add, multiply, domain)                                         \
    filler_if_defined<T, add, multiply, RG_##domain, RG_##identifier>(),
    const BinLauncher fillers[] = {RG_SEMIRINGS(RG_FILLER)};
#undef RG_FILLER
    return fillers[semiring];
}

} // namespace rg

#endif

/* Compiles the filling kernels for plus-times in f32. */
#include "gpu/spgemm/fill.cuh"

template rg_status rg::fill_rows<rg::Semiring<float, rg::PLUS, rg::TIMES>>(const Args &, int,
                                                                           RowList, cudaStream_t);

/* Compiles the filling kernels for plus-times in f64. */
#include "gpu/spgemm/fill.cuh"

template rg_status rg::fill_rows<rg::Semiring<double, rg::PLUS, rg::TIMES>>(const Args &, int,
                                                                            RowList, cudaStream_t);

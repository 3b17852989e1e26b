# The benchmarks. The peers are linked into programs of their own, never into the library.
MEASURE := $(BUILD)/bench/measure
BENCH_FLAGS ?=
GRAPHBLAS_CFLAGS ?= -I/usr/include/suitesparse
GRAPHBLAS_LIBS ?= -lgraphblas
PETSC_CFLAGS ?= $(shell pkg-config --cflags PETSc)
PETSC_LIBS ?= $(shell pkg-config --libs PETSc)
COMBBLAS_CFLAGS ?=
COMBBLAS_LIBS ?= -lCombBLAS
MPICXX ?= $(MPICC:mpicc=mpicxx)
TIDY_SKIP += bench/peer_graphblas.c bench/peer_petsc.c

$(MEASURE): $(call objects,bench/measure.c bench/peer_none.c) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK))

$(call objects,bench/peer_graphblas.c): private INCLUDES += $(GRAPHBLAS_CFLAGS)
$(MEASURE)-graphblas: $(call objects,bench/measure.c bench/peer_graphblas.c) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK) $(GRAPHBLAS_LIBS))

$(call objects,bench/peer_petsc.c): private INCLUDES += $(PETSC_CFLAGS)
$(MEASURE)-petsc: $(call objects,bench/measure.c bench/peer_petsc.c) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK) $(PETSC_LIBS))

HOSTS := $(BUILD)/bench/hosts
$(HOSTS): $(call objects,bench/hosts.c bench/peer_none.c) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK))

$(HOSTS)-petsc: $(call objects,bench/hosts.c bench/peer_petsc.c) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK) $(PETSC_LIBS))

$(call objects,bench/peer_combblas.cpp): bench/peer_combblas.cpp bench/peer.h include/rowgemm.h
	@mkdir -p $(@D)
	$(call say,CXX,$<)$(MPICXX) -std=c++14 -O2 -w -DOMPI_SKIP_MPICXX -Iinclude $(COMBBLAS_CFLAGS) -c $< -o $@
$(HOSTS)-combblas: $(call objects,bench/hosts.c bench/peer_combblas.cpp) $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK) $(COMBBLAS_LIBS) -lstdc++)

run_bench = $(PYTHON) bench/$1 --build $(BUILD) $(if $(REAL),--real $(call quote,$(REAL))) \
    $(if $(ONLY),--only $(call quote,$(ONLY))) $(BENCH_FLAGS) $(if $(CASES),$(call quote,$(CASES)))

.PHONY: bench bench-features bench-graphblas bench-hosts bench-petsc bench-predictions
programs: $(MEASURE) $(HOSTS)

bench: $(MEASURE) ## Time the benchmark cases beside cuSPARSE; REAL=folder adds real matrices
	$(call run_bench,against_cusparse.py)

bench-features: $(MEASURE) ## Time plans, masks, top-k, f32 and reproducible sums
	$(call run_bench,features.py)

.PHONY: bench-sweep
bench-sweep: $(MEASURE) ## Vary one thing at a time, and list cliffs and losses to cuSPARSE
	$(call run_bench,sweep.py)

bench-graphblas: $(MEASURE)-graphblas ## Time the CPU backend beside GraphBLAS
	$(call run_bench,against_cpu_peer.py graphblas)

bench-petsc: $(MEASURE)-petsc ## Time the CPU backend beside PETSc
	$(call run_bench,against_cpu_peer.py petsc)

bench-hosts: $(HOSTS) $(COMMAND) ## Time products across emulated hosts, beside the peers that build
	-$(MAKE) -k $(HOSTS)-petsc $(HOSTS)-combblas
	$(call run_bench,hosts.py)

.PHONY: bench-python
bench-python: $(MEASURE) python ## Time the Python package beside SciPy or CuPy
	$(call run_bench,python_calls.py)

bench-predictions: $(COMMAND) ## Compare estimate's predicted times with measured ones
	$(call run_bench,predictions.py)

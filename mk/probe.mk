# Runs mk/probe.sh on every call, so that a build never rests on what was found some earlier day.
PROBE_SETTINGS := BUILD CUDA NCCL LIBARCHIVE MATIO SCOTCH CUDA_ARCH MPICC NVCC NVCCFLAGS CPPFLAGS LDFLAGS \
    CUDA_HOME MPI_HOME \
    $(foreach name,HDF5 JANSSON ZLIB LIBARCHIVE MATIO SCOTCH NCCL CMOCKA,$(name)_HOME $(name)_CFLAGS $(name)_LIBS)
PROBE := $(foreach name,$(PROBE_SETTINGS),$(name)=$(call quote,$($(name)))) bash mk/probe.sh

ifneq ($(filter-out clean dist help info,$(or $(MAKECMDGOALS),all)),)
$(eval $(subst ;;,$(newline),$(shell $(PROBE) make)))
ifneq ($(PROBLEM),)
$(error $(PROBLEM))
endif
endif

.PHONY: info
info: ## Say what was found, where, and what is off and why
	@$(PROBE) info

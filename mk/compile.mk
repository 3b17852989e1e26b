# Compiles any .c or .cu file of the tree to $(BUILD)/obj/FILE.o.
objects = $(1:%=$(BUILD)/obj/%.o)

SANITIZER_FLAGS := $(if $(call enabled,SANITIZE),-fsanitize=address -fsanitize=undefined \
    -fno-sanitize-recover=all -fno-omit-frame-pointer)
WARNINGS := -Wall -Wextra $(if $(call enabled,WERROR),-Werror)
C_WARNINGS := $(WARNINGS) -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
    -Werror=implicit-function-declaration

INCLUDES := -Isrc -Iinclude -D_GNU_SOURCE $(MPI_INCLUDES) $(HDF5_INCLUDES) $(JANSSON_INCLUDES) \
    $(ZLIB_INCLUDES) $(LIBARCHIVE_INCLUDES) $(MATIO_INCLUDES) $(SCOTCH_INCLUDES) \
    $(CUDA_INCLUDES) $(NCCL_INCLUDES) $(CMOCKA_INCLUDES)

# No contraction into fused multiply-adds: the compiler would fuse in one kernel and not in
# another, and --reproducible promises the same bits whichever kernel takes a row.
COMPILE_C = $(or $(TARGET_CC),$(MPICC)) -std=c11 -fPIC -fno-semantic-interposition -fopenmp \
    -pthread -ffp-contract=off $(C_WARNINGS) $(SANITIZER_FLAGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS)
COMPILE_CU = $(NVCC) -std=c++17 --fmad=false --expt-relaxed-constexpr $(GENCODE) \
    -Wno-deprecated-gpu-targets -Xfatbin -compress-all \
    $(addprefix -Xcompiler ,-fPIC -ffp-contract=off $(WARNINGS)) \
    $(if $(call enabled,WERROR),-Werror all-warnings) \
    -Isrc -Iinclude -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(MPI_INCLUDES) $(NVCCFLAGS)

C_SETTINGS := $(call record,c,$(COMPILE_C) $(HOST_VERSIONS) $(CUDA_VERSIONS))
CU_SETTINGS := $(call record,cu,$(COMPILE_CU) $(CUDA_VERSIONS))

$(BUILD)/obj/%.c.o: %.c $(C_SETTINGS)
	@mkdir -p $(@D)
	$(call say,CC,$<)$(COMPILE_C) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

# Without make -j, at least a file's architectures compile side by side.
NVCC_THREADS = $(if $(word 2,$(ARCHITECTURES)),$(if $(filter -j%,$(MAKEFLAGS)),,--threads 4))

$(BUILD)/obj/%.cu.o: %.cu $(CU_SETTINGS)
	@mkdir -p $(@D)
	$(call say,NVCC,'$< (CUDA_ARCH=$(ARCHITECTURES))')$(COMPILE_CU) $(NVCC_THREADS) \
	    -MMD -MP -MF $(@:.o=.d) -c $< -o $@

# cmocka 2 deprecates assertions whose replacements cmocka 1 lacks.
$(BUILD)/obj/tests/unit/%: private C_WARNINGS += -Wno-deprecated-declarations

# Keeps the objects of programs, which make would delete as intermediate files.
.PRECIOUS: $(BUILD)/obj/%.c.o $(BUILD)/obj/%.cu.o

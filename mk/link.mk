# Picks the sources, and links the libraries, the command, the examples and the test programs.
sources_in = $(sort $(shell find $1 -name '*.c' -o -name '*.cu' 2>/dev/null))

GPU_STUB := $(wildcard src/gpu/absent.c)
NCCL_STUB := $(wildcard src/dist/comm/transport_nccl_absent.c)
GPU_SOURCES := $(filter-out $(GPU_STUB),$(call sources_in,src/gpu))
NCCL_SOURCES := $(filter-out $(NCCL_STUB),$(wildcard src/dist/comm/transport_nccl*.c))
COMMAND_SOURCES := $(call sources_in,src/cli)
UNUSED_SOURCES := src/io/packed/archive$(if $(HAVE_LIBARCHIVE),_absent).c \
    src/io/matlab/matio$(if $(HAVE_MATIO),_absent).c src/dist/order/scotch$(if $(HAVE_SCOTCH),_absent).c
LIBRARY_SOURCES := \
    $(filter-out src/cli/% src/gpu/% src/dist/comm/transport_nccl% $(UNUSED_SOURCES),$(call sources_in,src)) \
    $(if $(HAVE_CUDA),$(GPU_SOURCES),$(GPU_STUB)) $(if $(HAVE_NCCL),$(NCCL_SOURCES),$(NCCL_STUB))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))

SONAME := librowgemm.so.0
SHARED_LIBRARY := $(BUILD)/librowgemm.so
STATIC_LIBRARY := $(BUILD)/librowgemm.a
INTERNAL_LIBRARY := $(BUILD)/librowgemm-internal.a
TEST_LIBRARY := $(BUILD)/librowgemm-test.so
BUNDLED_JANSSON := $(if $(call enabled,BUNDLE_JANSSON),$(BUILD)/libjansson.so.4)
LIBRARIES := $(SHARED_LIBRARY) $(STATIC_LIBRARY)
COMMAND := $(if $(wildcard src/cli/main.c),$(BUILD)/rowgemm)

LIBRARY_LINK := $(HDF5_LINK) $(JANSSON_LINK) $(ZLIB_LINK) $(LIBARCHIVE_LINK) $(MATIO_LINK) $(ICONV_LINK) \
    $(SCOTCH_LINK) $(NCCL_LINK) $(CUSPARSE_LINK) $(CUDART_LINK) $(if $(HAVE_CUDA),-lstdc++) -lm
# conda's linker does not follow a shared library's own run path to what that library needs.
NEEDED_FOLDERS := $(foreach flag,$(sort $(filter -L%,$(LIBRARY_LINK))),-Wl,-rpath-link=$(flag:-L%=%))
LINK = $(MPICC) -fopenmp -pthread $(SANITIZER_FLAGS) -Wl,--as-needed -Wl,--enable-new-dtags \
    $(NEEDED_FOLDERS) $(LDFLAGS)
LINK_SETTINGS := $(call record,link,$(LINK) $(LIBRARY_LINK) $(LDLIBS) $(LIBRARY_SOURCES))

SANITIZER_OBJECT := $(if $(call enabled,SANITIZE),$(call objects,mk/sanitizer.c))
LINK_PROGRAM = $(say_link)$(LINK) -o $@ $(filter %.o,$^) $(SANITIZER_OBJECT)
$(BUILD)/$(SONAME) $(INTERNAL_LIBRARY): $(SANITIZER_OBJECT)
$(TEST_LIBRARY): | $(SANITIZER_OBJECT)

# Recipes for a program one folder below $(BUILD) on the public API, and for one anywhere that
# reaches inside the library. The argument lists further libraries.
link_public = @mkdir -p $(@D); $(LINK_PROGRAM) $(SHARED_LIBRARY) \
    -Wl,-rpath,'$$ORIGIN/..' $1 -lm $(LDLIBS)
link_internal = @mkdir -p $(@D); $(LINK_PROGRAM) $(INTERNAL_LIBRARY) \
    $1 $(LIBRARY_LINK) $(LDLIBS)
say_link = $(if $(call enabled,V),set -x;,printf '  %-5s %s\n' LINK $@;)

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) mk/exports.map $(LINK_SETTINGS)
	@$(say_link)$(LINK) -shared -o $@ -Wl,-soname,$(SONAME) -Wl,--version-script=mk/exports.map \
	    -Wl,--no-undefined -Wl,-rpath,'$$ORIGIN' \
	    $(LIBRARY_OBJECTS) $(LIBRARY_LINK) $(LDLIBS)

$(SHARED_LIBRARY): $(BUILD)/$(SONAME) | $(BUNDLED_JANSSON)
	@ln -sf $(SONAME) $@

# For nodes without Jansson. Distributions' libjansson.a cannot go into a shared library.
$(BUILD)/libjansson.so.4: $(BUILD)/$(SONAME)
	@rm -f $@ && cp "$$(ldd $< | awk '$$1 == "$(@F)" { print $$3 }')" $@

# One merged object, so that every name but rowgemm_* can be made local, as in the shared library.
$(STATIC_LIBRARY): $(LIBRARY_OBJECTS) $(LINK_SETTINGS)
	$(call say,AR,$@)$(LD) -r --force-group-allocation -o $(BUILD)/obj/rowgemm.o $(LIBRARY_OBJECTS)
	@$(OBJCOPY) --wildcard --keep-global-symbol='rowgemm_*' $(BUILD)/obj/rowgemm.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/rowgemm.o
OBJCOPY ?= objcopy

# Thin, because an ordinary archive keeps only base names, and those repeat between folders.
$(INTERNAL_LIBRARY): $(LIBRARY_OBJECTS) $(LINK_SETTINGS)
	$(call say,AR,$@)rm -f $@ && $(AR) rcsTP $@ $(LIBRARY_OBJECTS)

# For the tests that reach inside: the same objects, with every name exported and with tests/hooks.
WRAPPED := rg_alloc rg_host_alloc rg_host_alloc_zeroed rg_host_resize rg_host_clone rg_nodes_find
$(TEST_LIBRARY): $(LIBRARY_OBJECTS) $(call objects,tests/hooks/hooks.c) $(LINK_SETTINGS) | $(BUNDLED_JANSSON)
	@$(say_link)$(LINK) -shared -o $@ -Wl,-soname,$(@F) $(WRAPPED:%=-Wl,--wrap=%) \
	    -Wl,-rpath,'$$ORIGIN' $(filter %.o,$^) $(LIBRARY_LINK) $(LDLIBS)

$(BUILD)/rowgemm: $(call objects,$(COMMAND_SOURCES)) $(SHARED_LIBRARY)
	@$(LINK_PROGRAM) $(SHARED_LIBRARY) \
	    -Wl,-rpath,'$$ORIGIN:$$ORIGIN/../lib' $(JANSSON_LINK) $(ICONV_LINK) -lm $(LDLIBS)

programs_of = $(addprefix $(BUILD)/,$(basename $(wildcard $1)))
EXAMPLES := $(call programs_of,examples/*.c)
PUBLIC_TESTS := $(filter-out %/driver,$(call programs_of,tests/*.c))
CUDA_TESTS := $(if $(HAVE_CUDA),$(call programs_of,tests/*.cu))
INTERNAL_TESTS := $(call programs_of,tests/driver.c tests/internal/*.c)
UNIT_TESTS := $(if $(HAVE_CMOCKA),$(call programs_of,tests/unit/*.c))

$(EXAMPLES) $(PUBLIC_TESTS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(SHARED_LIBRARY)
	$(call link_public,$(JANSSON_LINK))

$(CUDA_TESTS): $(BUILD)/%: $(BUILD)/obj/%.cu.o $(SHARED_LIBRARY)
	$(call link_public,$(CUDART_LINK) -lstdc++)

$(INTERNAL_TESTS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(TEST_LIBRARY)
	@mkdir -p $(@D); $(LINK_PROGRAM) $(TEST_LIBRARY) \
	    -Wl,-rpath,'$$ORIGIN/..:$$ORIGIN/../..' $(JANSSON_LINK) -ldl -lm $(LDLIBS)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.c.o $(INTERNAL_LIBRARY)
	$(call link_internal,$(CMOCKA_LINK))

.PHONY: objects examples programs
objects: $(LIBRARY_OBJECTS) $(call objects,$(COMMAND_SOURCES))
examples: $(EXAMPLES) ## Build the examples
programs: $(PUBLIC_TESTS) $(CUDA_TESTS) $(INTERNAL_TESTS) $(UNIT_TESTS)
programs: all examples ## Build all that the tests run

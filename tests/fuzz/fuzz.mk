# libFuzzer targets for the parsers, under ASan and UBSan. They need clang and its runtime.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%.c,fuzz-%,$(wildcard tests/fuzz/*.c))

FUZZ_COMPILE = OMPI_CC=$(FUZZ_CC) MPICH_CC=$(FUZZ_CC) $(MPICC) -std=c11 -O1 -g $(INCLUDES) \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZED := $(filter src/core/% src/dist/comm/% src/dist/matrix/% src/io/%,$(LIBRARY_SOURCES))

$(BUILD)/obj/fuzzed/%.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$@)$(FUZZ_COMPILE) -MMD -MP -c $< -o $@

# An archive, so that a target takes only what it reaches.
$(BUILD)/fuzz/fuzzed.a: $(FUZZED:%.c=$(BUILD)/obj/fuzzed/%.o)
	@mkdir -p $(@D) && rm -f $@ && $(AR) rcsTP $@ $^

$(FUZZERS:fuzz-%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/%.c tests/fuzz/read.h $(BUILD)/fuzz/fuzzed.a
	@mkdir -p $@.corpus && $(PYTHON) tests/fuzz/seeds.py $* $@.corpus
	$(call say,CC,$@)$(FUZZ_COMPILE) -o $@ $< $(BUILD)/fuzz/fuzzed.a $(LIBRARY_LINK) -lgomp

.PHONY: fuzz $(FUZZERS)
fuzz: $(FUZZERS) ## Fuzz each parser of files and of matrix names for FUZZ_SECONDS

$(FUZZERS): fuzz-%: $(BUILD)/fuzz/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=20 \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) -artifact_prefix=$<- $<.corpus

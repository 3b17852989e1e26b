# libFuzzer targets for the parsers, under ASan and UBSan. They need clang and its runtime.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%.c,fuzz-%,$(wildcard tests/fuzz/*.c))

FUZZED_name := $(addprefix src/,core/status.c dist/sorted.c io/name.c) \
    $(wildcard src/io/decimal_*.c src/io/generator_*.c)
FUZZED_mtx := $(addprefix src/dist/,exchange.c matrix.c sorted.c team.c transport_mpi.c) \
    $(addprefix src/io/,blame.c builder.c collective.c entries.c file.c sniff.c text_input.c \
        watch.c watch_copies.c) \
    $(filter-out %_write.c,$(wildcard src/io/mtx_*.c src/io/decimal_*.c src/io/row_*.c src/core/*.c))

$(FUZZERS:fuzz-%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/%.c $(wildcard src/*/*.[ch])
	@mkdir -p $@.corpus
	$(call say,CC,$@)OMPI_CC=$(FUZZ_CC) MPICH_CC=$(FUZZ_CC) $(MPICC) -std=c11 -O1 -g $(INCLUDES) \
	    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o $@ $< $(FUZZED_$*) \
	    $(ZLIB_LINK) -lm

.PHONY: fuzz $(FUZZERS)
fuzz: $(FUZZERS) ## Fuzz the Matrix Market and matrix-name parsers for FUZZ_SECONDS each

$(FUZZERS): fuzz-%: $(BUILD)/fuzz/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=20 -dict=tests/fuzz/$*.dict \
	    -artifact_prefix=$<- $<.corpus

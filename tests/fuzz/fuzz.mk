# libFuzzer targets for the parsers, under ASan and UBSan. They need clang and its runtime.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%.c,fuzz-%,$(wildcard tests/fuzz/*.c))

FUZZED_name := $(addprefix src/,core/status.c core/arrays.c io/name.c) \
    $(wildcard src/io/text/decimal_*.c) $(addprefix src/io/generate/,kinds.c parse.c)
FUZZED_mtx := $(addprefix src/dist/comm/,blame.c exchange.c team.c transport_mpi.c) \
    $(addprefix src/dist/matrix/,builder.c entries.c layout.c matrix.c) \
    $(addprefix src/io/,file.c sniff.c watch.c watch_copies.c) \
    $(filter-out %/write.c,$(wildcard src/io/mtx/*.c src/io/text/*.c src/dist/matrix/row_*.c src/core/*.c))

$(FUZZERS:fuzz-%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/%.c $(wildcard src/*/*.[ch] src/*/*/*.[ch])
	@mkdir -p $@.corpus
	$(call say,CC,$@)OMPI_CC=$(FUZZ_CC) MPICH_CC=$(FUZZ_CC) $(MPICC) -std=c11 -O1 -g $(INCLUDES) \
	    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o $@ $< $(FUZZED_$*) \
	    $(ZLIB_LINK) -lgomp -lm

.PHONY: fuzz $(FUZZERS)
fuzz: $(FUZZERS) ## Fuzz the Matrix Market and matrix-name parsers for FUZZ_SECONDS each

$(FUZZERS): fuzz-%: $(BUILD)/fuzz/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=20 -dict=tests/fuzz/$*.dict \
	    -artifact_prefix=$<- $<.corpus

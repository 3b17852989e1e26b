# The element-wise calls, and pruning on the CPU.
$(BUILD)/bench/elements: $(call objects,bench/elements.c) $(SHARED_LIBRARY)
	$(call link_public)

.PHONY: bench-names
programs: $(BUILD)/bench/elements

bench-names: $(MEASURE) ## Time name matching on the CPU beside sparse_dot_topn
	$(PYTHON) bench/name_matching.py --build $(BUILD) $(BENCH_FLAGS)

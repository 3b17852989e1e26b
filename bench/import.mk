# Taking over the caller's arrays.
$(BUILD)/bench/import: $(call objects,bench/import.c) $(TEST_LIBRARY)
	@mkdir -p $(@D); $(LINK_PROGRAM) $(TEST_LIBRARY) -Wl,-rpath,'$$ORIGIN/..' -lm $(LDLIBS)

.PHONY: bench-import
programs: $(BUILD)/bench/import

bench-import: $(BUILD)/bench/import ## Time taking over CSR arrays that are on the device
	$< $(BENCH_FLAGS)

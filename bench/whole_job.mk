COPIES := $(BUILD)/bench/copies

$(COPIES): $(call objects,bench/copies.c) $(SHARED_LIBRARY)
	$(call link_public)

.PHONY: bench-job
programs: $(COPIES)

bench-job: $(COMMAND) $(MEASURE) $(COPIES) ## Time the command from file to file, and copies to a GPU
	$(call run_bench,whole_job.py)

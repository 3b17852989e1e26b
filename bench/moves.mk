# Transposes, beside cuSPARSE's or SciPy's.
MOVES := $(BUILD)/bench/moves
TIDY_SKIP += $(if $(HAVE_CUDA),,bench/moves_cusparse.c)

$(call objects,bench/moves.c): private INCLUDES += $(if $(HAVE_CUDA),-DWITH_CUSPARSE)
$(MOVES): $(call objects,bench/moves.c $(if $(HAVE_CUDA),bench/moves_cusparse.c)) $(SHARED_LIBRARY)
	$(call link_public,$(CUSPARSE_LINK) $(CUDART_LINK))

.PHONY: bench-moves
programs: $(MOVES)

bench-moves: $(MOVES) ## Time transposes beside cuSPARSE or SciPy, and P^T A P by one call
	$(call run_bench,moves.py)

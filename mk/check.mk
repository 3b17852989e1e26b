# Tests and linters.
PYTHON ?= $(firstword $(wildcard .venv/bin/python) python3)
PYTEST_FLAGS ?=

.PHONY: test unit-test lint format-check script-check layer-check tidy
test: unit-test programs ## Run the tests on every backend that works here
	ROWGEMM_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(PYTEST_FLAGS)

unit-test: $(UNIT_TESTS)
	@$(if $(HAVE_CMOCKA),,echo "Skipping the C unit tests: cmocka was not found")
	@for program in $^; do $$program || exit; done

files_named = $(sort $(shell find $(wildcard src include python tests bench examples jobs mk) -name '$1'))
C_FILES = $(call files_named,*.c)
FORMATTED_FILES = $(C_FILES) $(foreach end,h cu cuh inc,$(call files_named,*.$(end)))
SHELL_FILES = bootstrap .ci/run jobs/launch jobs/submit \
    $(call files_named,*.sh) $(call files_named,*.sbatch)
TYPED_FILES = $(filter-out tests/%,$(call files_named,*.py))
NEEDS_CUDA := $(GPU_SOURCES) $(NCCL_SOURCES)
TIDY_FILES ?= $(filter-out $(if $(HAVE_NCCL),,$(NEEDS_CUDA)) $(TIDY_SKIP),$(C_FILES))

lint: format-check script-check layer-check tidy ## Run the linters, and check the layers

layer-check:
	$(PYTHON) mk/layers.py src

script-check:
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(if $(TYPED_FILES),$(PYTHON) -m mypy $(TYPED_FILES))
	shellcheck -x $(SHELL_FILES)

format-check:
	$(call say,FORMAT,sources)clang-format --dry-run -Werror $(FORMATTED_FILES)

tidy: $(TIDY_FILES:%=%.tidy)
%.tidy: %
	$(call say,TIDY,$<)clang-tidy --quiet $< -- -std=c11 -fopenmp -fno-caret-diagnostics \
	    $(INCLUDES) $(CPPFLAGS) $(TIDY_FLAGS)

# Builds rowgemm. `make help` lists the targets; docs/install.md describes the settings.
-include config.mk

BUILD ?= build
PREFIX ?= /usr/local
CUDA ?= auto
NCCL ?= auto
LIBARCHIVE ?= auto
MATIO ?= auto
SCOTCH ?= auto
SANITIZE ?= 0
WERROR ?= 0
BUNDLE_JANSSON ?= 0
CFLAGS ?= -O3 -g
NVCCFLAGS ?= -O3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-builtin-rules

include mk/functions.mk
include mk/probe.mk
include mk/compile.mk
include mk/link.mk
include mk/install.mk
include mk/python.mk
include $(wildcard bench/*.mk tests/fuzz/*.mk)
include mk/check.mk

.PHONY: all clean help
all: $(LIBRARIES) $(COMMAND) ## Build the command and the libraries
	@echo $(call quote,rowgemm is built in $(BUILD) $(SUMMARY))

clean: ## Remove the build folder
	rm -rf $(BUILD)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) | \
	    awk -F'|' '{ printf "  make %-10s %s\n", $$1, $$2 }'

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# Assembles the Python package: its sources, and the libraries that it loads from beside them.
PACKAGE ?= $(BUILD)/python/rowgemm
BRIDGE := $(BUILD)/librowgemm-bridge.so

$(BRIDGE): $(call objects,python/bridge.c) $(SHARED_LIBRARY)
	@$(say_link)$(LINK) -shared -o $@ $< $(SHARED_LIBRARY) -Wl,-rpath,'$$ORIGIN' $(LDLIBS)

.PHONY: python
programs: python
python: $(BRIDGE) ## Put the Python package in build/python, for PYTHONPATH
	@install -C -D -m 644 -t $(call quote,$(PACKAGE)) python/rowgemm/*.py python/rowgemm/py.typed \
	    $(BRIDGE) $(BUILD)/$(SONAME) $(BUNDLED_JANSSON)

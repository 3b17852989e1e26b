# Installation, the files that only an installation needs, and the source tarball.
VERSION := $(shell sed -n 's/.*define ROWGEMM_VERSION "\(.*\)"/\1/p' include/rowgemm.h)
ROOT = $(call quote,$(DESTDIR)$(PREFIX))
TARBALL := $(BUILD)/rowgemm-$(VERSION).tar.gz

# The prefix is relative to the file, so an installation can be moved.
define PKG_CONFIG_FILE
prefix=$${pcfiledir}/../..
includedir=$${prefix}/include
libdir=$${prefix}/lib

Name: rowgemm
Description: Sparse times sparse across MPI ranks. Compile and link with mpicc or mpicxx.
Version: $(VERSION)
Cflags: -I$${includedir}
Libs: -L$${libdir} -Wl,-rpath,$${libdir} $(NEEDED_FOLDERS) -lrowgemm
Libs.private: -fopenmp -pthread $(strip $(LIBRARY_LINK))
endef

$(BUILD)/rowgemm.pc: export TEXT = $(PKG_CONFIG_FILE)
$(BUILD)/rowgemm.pc: mk/install.mk include/rowgemm.h $(LINK_SETTINGS)
	@printf '%s\n' "$$TEXT" > $@

$(BUILD)/rowgemm.1: mk/manual.sh $(COMMAND)
	$(call say,MAN,$@)bash $< $(COMMAND) $(VERSION) > $@

.PHONY: install dist
install: all $(BUILD)/rowgemm.pc $(BUILD)/rowgemm.1 ## Install under PREFIX (and DESTDIR)
	@install -D -t $(ROOT)/bin $(COMMAND)
	@install -D -t $(ROOT)/lib $(BUILD)/$(SONAME) $(BUNDLED_JANSSON)
	@ln -sf $(SONAME) $(ROOT)/lib/librowgemm.so
	@install -D -m 644 -t $(ROOT)/lib $(STATIC_LIBRARY)
	@install -D -m 644 -t $(ROOT)/lib/pkgconfig $(BUILD)/rowgemm.pc
	@install -D -m 644 -t $(ROOT)/include include/rowgemm.h
	@install -D -m 644 -t $(ROOT)/share/man/man1 $(BUILD)/rowgemm.1
	@install -D -m 644 -t $(ROOT)/share/doc/rowgemm LICENSE $(wildcard README.md)
	@install -D -m 644 -t $(ROOT)/share/doc/rowgemm/docs $(wildcard docs/*.*)
	@install -D -m 644 -t $(ROOT)/share/doc/rowgemm/examples $(wildcard examples/*.*)
	@install -D -m 644 -t $(ROOT)/share/rowgemm/configs configs/*.json
	@install -D -m 644 -t $(ROOT)/share/rowgemm/configs/studies configs/studies/*.json
	@install -D -m 644 -t $(ROOT)/share/rowgemm/configs/machines configs/machines/*.json
	@install -D -m 644 -t $(ROOT)/share/rowgemm/jobs/rowgemm_study jobs/rowgemm_study/*.py
	@install -D -m 644 -t $(ROOT)/share/rowgemm/jobs jobs/*.sbatch
	@install -D -t $(ROOT)/share/rowgemm/jobs jobs/rowgemm-study jobs/launch jobs/submit
	@test -e $(ROOT)/share/rowgemm/jobs/site.sh || \
	    install -m 644 -t $(ROOT)/share/rowgemm/jobs jobs/site.sh
	@ln -sf ../share/rowgemm/jobs/rowgemm-study $(ROOT)/bin/rowgemm-study
	@echo rowgemm is installed in $(ROOT)

dist: ## Pack the committed sources into a tarball
	@test -e .git || { echo "make dist needs a git checkout" >&2; exit 1; }
	@git diff --quiet HEAD || echo "Uncommitted changes are left out."
	@mkdir -p $(BUILD)
	$(call say,TAR,$(TARBALL))git archive --prefix=rowgemm-$(VERSION)/ -o $(TARBALL) HEAD

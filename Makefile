EXTENSION = sbmsg
EXTVERSION = 0.1.0

MODULE_big = sbmsg
SOURCES = $(filter-out src/gateway/%,$(wildcard src/*.c src/*/*.c))
OBJS = $(sort $(SOURCES:.c=.o) src/rules/grammar.o)
PG_CPPFLAGS = -I$(srcdir)/src

# The install script is joined from topic files, in the order of their names.
INSTALL_PARTS = $(sort $(wildcard sql/install/*.sql))
DATA_built = sbmsg--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=sbmsg --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = --load-extension=sbmsg --encoding=UTF8 --no-locale \
	--inputdir=$(srcdir)/test/isolation
TAP_TESTS = 1
PROVE_TESTS = test/t/*.pl
EXTRA_CLEAN += src/rules/grammar.c
EXTRA_CLEAN += examples/producer examples/consumer

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# The JIT would gain nothing from bitcode, and building it needs clang.
override with_llvm = no
include $(PGXS)

# PGXS names the packager's bison, which may not be on this machine.
BISON = bison

src/rules/grammar.c: src/rules/grammar.y
	@$(MKDIR_P) $(@D)
	$(BISON) -o $@ $<

$(DATA_built): $(INSTALL_PARTS)
	cat $^ > $@

$(OBJS): $(wildcard src/*.h src/*/*.h)

PG_PROVE_FLAGS += -I $(srcdir)/test/lib

# The TAP tests run the example programs.
installcheck: $(if $(TAP_TESTS),examples)

.PHONY: examples
examples:
	$(MAKE) -C examples PG_CONFIG='$(PG_CONFIG)'

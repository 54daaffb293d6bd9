# Libraries that the tests load.  They are never installed.

MODULES = buffer_count late_writer stand_in
PG_CPPFLAGS = -I../../src -idirafter ../../scripts/lib/include
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# From 18 on, PGXS names a warning that gcc knows only from 14.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

stand_in.o: $(wildcard ../../src/*.h ../../src/*/*.h)

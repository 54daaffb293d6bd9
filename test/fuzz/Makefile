# The harness: src/rules, with only what it needs of src/model, under the sanitizers.
# test/fuzz/run builds it in a copy of the tree.

MODULE_big = rule_harness
RULES = $(sort grammar.c $(notdir $(wildcard ../../src/rules/*.c)))
OBJS = harness.o allocator.o duration.o $(RULES:.c=.o)
vpath %.c ../../src/rules ../../src/model

SANITIZE = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
WRAPPED = palloc palloc0 MemoryContextAlloc MemoryContextAllocExtended pstrdup pnstrdup repalloc pfree
SHLIB_LINK = $(WRAPPED:%=-Wl,--wrap=%)
PG_CPPFLAGS = -I../../src -idirafter ../../scripts/lib/include

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
override with_llvm = no
include $(PGXS)

# Without the server's -fwrapv, so that signed overflow is reported.
override CFLAGS = -g -O1 -fPIC -fno-omit-frame-pointer -fno-strict-aliasing -Wall $(SANITIZE)
override CPPFLAGS += -U_FORTIFY_SOURCE

PG_CONFIG ?= pg_config
libdir := $(shell $(PG_CONFIG) --libdir)

CFLAGS = -O2 -g -Wall -Wextra $(COPT)
CPPFLAGS = -I$(shell $(PG_CONFIG) --includedir)
LDFLAGS = -L$(libdir) -Wl,-rpath,$(libdir)
LDLIBS = -lpq

PROGRAMS = producer consumer request_reply

all: $(PROGRAMS)

clean:
	rm -f $(PROGRAMS)

.PHONY: all clean

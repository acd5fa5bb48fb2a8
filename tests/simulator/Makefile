# Builds the simulated NVML once per driver branch; older branches really lack the newer symbols.
OUT ?= ../../.build/sim
CFLAGS ?= -O2 -Wall -Wextra
LIBRARY := libnvidia-ml.so.1
SOURCES := $(wildcard src/*.c)

all: $(OUT)/$(LIBRARY) $(OUT)/r470/$(LIBRARY) $(OUT)/r450/$(LIBRARY)

$(OUT)/$(LIBRARY): BRANCH := 580
$(OUT)/r470/$(LIBRARY): BRANCH := 470
$(OUT)/r450/$(LIBRARY): BRANCH := 450

# The rename keeps a rebuild from disturbing a program that has the library loaded.
%/$(LIBRARY): $(SOURCES) $(wildcard src/*.h) Makefile
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -std=gnu11 -shared -fPIC -fvisibility=hidden -DBRANCH=$(BRANCH) \
		-Wl,-soname,$(LIBRARY) -Wl,-Bsymbolic -o $@.$$$$ $(SOURCES) && mv $@.$$$$ $@

.PHONY: all

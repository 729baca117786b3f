WASM_CC ?= clang
CFLAGS ?= -O2
FLAGS = -std=gnu11 -Wall -Wextra -Iichido-sdk $(CFLAGS)
SOURCES = $(wildcard src/*.c) ichido-sdk/helpers.c $(wildcard ichido-sdk/time/*.c)

# With the stack first in memory, an overflow traps rather than overwriting data.
build/{{name}}.wasm: $(SOURCES) ichido-sdk/imports.c ichido-sdk/exports.c | build
	$(WASM_CC) --target=wasm32-wasi -mexec-model=reactor -mbulk-memory $(FLAGS) $^ -o $@ \
		-Wl,--stack-first,-z,stack-size=1048576,--strip-debug

test: test.c $(SOURCES) ichido-sdk/testing.c | build
	$(CC) $(FLAGS) $^ -o build/test
	build/test

build:
	mkdir -p build

.PHONY: build/{{name}}.wasm test

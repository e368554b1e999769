# Each target first installs what it needs and builds what is out of date.

PYTHON := build/venv/bin/python
LIT := $(PYTHON) build/venv/bin/lit --succinct --verbose --show-unsupported \
       --timeout=900 --output=build/test-results.json $(LIT_ARGS)

# Lets checkouts in different places share compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

.PHONY: build demo test test-large test-gpu lint bench bench-gpu test-tools clean

build:
	@scripts/setup.sh build
	cmake --build build

test-tools: build
	@scripts/setup.sh test

# Compiles a gated matmul, runs it and checks the result.
demo: build
	build/bin/nvfp4-run examples/gated_matmul.mlir --check

# Every test, on the simulator.
test: test-tools
	$(LIT) build/test

# The benchmark shapes, on the simulator.
test-large: test-tools
	$(LIT) --param size=large build/test/Execution/Large

# Every execution test, on a GPU. Fails if there is none that we support.
test-gpu: test-tools
	$(LIT) --param device=gpu --param size=large build/test/Execution

# FILES may name some files or directories.
lint: test-tools
	$(PYTHON) scripts/lint.py $(FILES)

# What can be counted and timed without a GPU.
bench: test-tools
	$(PYTHON) benchmarks/codegen.py
	$(PYTHON) benchmarks/simulator.py

# Checks and times the benchmark shapes on a Blackwell GPU, beside cuBLASLt.
bench-gpu: build
	python3 benchmarks/b200.py

clean:
	rm -rf build

# A thin front to CMake, which works without it.

BUILD_DIR ?= build
JOBS ?= $(shell nproc)
CMAKE_ARGS ?=
PYTHON ?= python3
VENV ?= build/venv
FUZZ_SECONDS ?= 600
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19

BUILD_PACKAGES := g++ cmake ninja-build libfmt-dev libxbyak-dev libxxhash-dev libcli11-dev nlohmann-json3-dev \
  llvm-19-dev libzstd-dev zlib1g-dev
TEST_PACKAGES := $(BUILD_PACKAGES) libgtest-dev pkgconf python3-dev python3-venv
VERSUS_PACKAGES := libxsmm-dev libbenchmark-dev
LINT_PACKAGES := $(TEST_PACKAGES) $(VERSUS_PACKAGES) clang-format-19 clang-tidy-19

install_missing = @bash cmake/install_missing.sh $(1)
configure = cmake -S . -B $(1) $(if $(wildcard $(1)/CMakeCache.txt),,-G Ninja) $(2) $(CMAKE_ARGS)
ctest = ctest --test-dir $(BUILD_DIR) --parallel $(JOBS) --output-on-failure --no-tests=error
with_python = -DPRIMJIT_BUILD_PYTHON=ON '-DPython_EXECUTABLE=$(abspath $(VENV))/bin/python'

FOLDERS := bench bindings cache examples include jit measure primitives runtime tests
SOURCES = $(shell find $(FOLDERS) -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cuh')

.PHONY: help packages deps venv build-command demo test test-full sanitize soak fuzz build-tests versus models estimates gpu-stage gpu-check lint lint-python format clean
.NOTPARALLEL:

help:
	@echo 'make demo       build, and time the candidates for a few real layers'
	@echo 'make test       build, and run the tests'
	@echo 'make test-full  the same, with the slow checks'
	@echo 'make sanitize   the quick tests of the core under ASan and UBSan'
	@echo 'make soak       200,000 random requests against the reference'
	@echo 'make fuzz       fuzz each parser and the C descriptors, for FUZZ_SECONDS each'
	@echo 'make versus     compare with oneDNN and LIBXSMM; takes ARGS and ONEDNN_PREFIX'
	@echo 'make models     compare pretrained models with PyTorch, Inductor and ONNX Runtime; takes ARGS'
	@echo 'make estimates  compare the cost model with measured times; takes ARGS'
	@echo 'make gpu-stage  copy the dependencies into .gpu-stage, for a machine without packages'
	@echo 'make gpu-check  on a GPU: build offline, test, and compare with cuBLASLt and cuDNN'
	@echo 'make lint       check the format, and run clang-tidy, ruff and mypy'
	@echo 'make format     format the sources'
	@echo 'make deps       only install what test needs: Debian packages, and NVRTC where there is none'
	@echo 'make clean      remove $(BUILD_DIR)'

packages:
	$(call install_missing,$(TEST_PACKAGES))

deps: packages
	@bash cmake/provide_nvrtc.sh build/nvrtc

venv: packages
	@test -x '$(VENV)/bin/pip' || $(PYTHON) -m venv '$(VENV)'
	$(VENV)/bin/pip install --quiet --requirement tests/python/requirements.txt

# GoogleTest is installed as well, so that one build folder serves every target.
build-command: packages
	$(call configure,$(BUILD_DIR))
	cmake --build $(BUILD_DIR) --parallel $(JOBS) --target primjit_cli

demo: build-command
	$(BUILD_DIR)/bin/primjit info
	$(BUILD_DIR)/bin/primjit bench --impl=all --batch=bench/workloads/demo.txt

# Without oneDNN's headers, the drop-in is left out and its tests are skipped. pip then installs the package from
# the same objects, and the folder forgets pip's temporary prefix.
build-tests: deps venv
	prefix=$$(ONEDNN_PREFIX='$(ONEDNN_PREFIX)' sh cmake/provide_onednn.sh); \
	  $(call configure,$(BUILD_DIR),-DBUILD_TESTING=ON -DPRIMJIT_WERROR=ON $(with_python) \
	  $${prefix:+"-DPRIMJIT_DNNL_INCLUDE_DIR=$$prefix/include"})
	cmake --build $(BUILD_DIR) --parallel $(JOBS)
	$(VENV)/bin/pip install --quiet --no-build-isolation --no-deps \
	  --config-settings=build-dir=$(BUILD_DIR) --config-settings=cmake.define.BUILD_TESTING=ON .
	@$(call configure,$(BUILD_DIR),-U 'SKBUILD*' -U CMAKE_INSTALL_PREFIX) >/dev/null

test: build-tests lint-python
	$(ctest)

test-full: build-tests
	$(call install_missing,git)
	$(ctest) --build-config full

# Without optimisation, since compiling is most of its time.
sanitize: packages
	cmake --preset asan -B $(BUILD_DIR)/sanitize -DCMAKE_CXX_FLAGS_DEBUG='-O0 -g1' $(CMAKE_ARGS)
	cmake --build $(BUILD_DIR)/sanitize --parallel $(JOBS) --target primjit_tests
	ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0 $(ctest) --test-dir $(BUILD_DIR)/sanitize \
	  --build-config sanitize --tests-regex '^core'

soak: packages
	$(call configure,$(BUILD_DIR),-DBUILD_TESTING=ON)
	cmake --build $(BUILD_DIR) --parallel $(JOBS) --target primjit_tests
	$(ctest) --build-config soak --tests-regex '^soak'

fuzz:
	$(call install_missing,$(TEST_PACKAGES) clang-19 libclang-rt-19-dev)
	cmake --preset fuzz $(CMAKE_ARGS)
	cmake --build build/fuzz --parallel $(JOBS) --target primjit_fuzz
	ls tests/fuzz/seeds | xargs -n 1 -P $(JOBS) bash tests/fuzz/run.sh build/fuzz/bin/primjit_fuzz build/fuzz/runs $(FUZZ_SECONDS)

versus:
	$(call install_missing,$(TEST_PACKAGES) $(VERSUS_PACKAGES))
	BUILD_DIR='$(BUILD_DIR)/versus' ONEDNN_PREFIX='$(ONEDNN_PREFIX)' sh bench/versus/run.sh $(ARGS)

models: venv
	$(VENV)/bin/pip install --quiet --requirement bench/models/requirements.txt
	$(VENV)/bin/pip install --quiet --no-build-isolation --no-deps --config-settings=build-dir=$(BUILD_DIR)/models .
	$(VENV)/bin/python bench/models/compare.py $(ARGS)

estimates: build-command
	@for set in fitted unseen; do \
	  $(BUILD_DIR)/bin/primjit bench --impl=all --batch=bench/workloads/estimates/$$set.txt $(ARGS) \
	    --output=$(BUILD_DIR)/estimates/$$set.txt && tail -v -n 2 $(BUILD_DIR)/estimates/$$set.txt || exit; \
	done

gpu-stage: packages
	@bash cmake/gpu_stage.sh

gpu-check:
	@BUILD_DIR='$(BUILD_DIR)/gpu' JOBS=$(JOBS) bash cmake/gpu_check.sh $(CMAKE_ARGS)

lint-python: venv
	$(VENV)/bin/ruff format --check --quiet
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/mypy

# clang-tidy cannot read GCC's precompiled headers, so it has a build folder without them.
lint: lint-python
	$(call install_missing,$(LINT_PACKAGES))
	@$(CLANG_FORMAT) --dry-run --Werror $(SOURCES)
	$(call configure,$(BUILD_DIR)/lint,-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DPRIMJIT_GPU_PEERS=ON $(with_python) \
	  -DPRIMJIT_ONEDNN_PREFIX='$(abspath $(ONEDNN_PREFIX))')
	$(if $(ONEDNN_PREFIX),,@echo 'clang-tidy leaves out bench/versus and the drop-in, which need ONEDNN_PREFIX')
	run-$(CLANG_TIDY) -clang-tidy-binary $(CLANG_TIDY) -p $(BUILD_DIR)/lint -j $(JOBS) -quiet

format: venv
	$(VENV)/bin/ruff format --quiet
	$(call install_missing,clang-format-19)
	@$(CLANG_FORMAT) -i $(SOURCES)

clean:
	rm -rf '$(BUILD_DIR)'

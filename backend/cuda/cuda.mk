# The CUDA back end's targets. Paths are from the repository's root.

.PHONY: cuda test-cuda test-cuda-large lint-cuda ptx check-ptx gpu-bundle

GOLANGCI_LINT ?= golangci-lint
CUDA_HOME ?= /usr/local/cuda

cuda_dir := backend/cuda
cuda_ptx := $(cuda_dir)/internal/kernels/kernels.ptx
cuda_sources := $(wildcard $(cuda_dir)/internal/kernels/src/*)
cuda_test_dir := $(cuda_dir)/internal/testdriver
cuda_test_driver := bin/testdriver

# $(call cuda_tool,NAME,PACKAGE) installs one package, when a recipe first needs it.
cuda_tool = $(or $(shell scripts/conda-env $(1) --no-deps '$(2)'),$(error $(2) could not be installed))
cuda_target := targets/x86_64-linux
cuda_headers_12 = $(call cuda_tool,cuda-headers-12,cuda-cudart-dev_linux-64=12.0.107)/$(cuda_target)/include
cuda_headers_13 = $(call cuda_tool,cuda-headers-13,cuda-cudart-dev_linux-64=13.0.*)/$(cuda_target)/include

# The folder of cuda.h, version 12 or 13.
CUDA_INCLUDE ?= $(if $(wildcard $(CUDA_HOME)/include/cuda.h),$(CUDA_HOME)/include,$(cuda_headers_12))

# build/include adapts the headers. build/lib has an empty libcuda.a, which
# satisfies gorgonia.org/cu's -lcuda without making the binary need the driver.
# Its symbols are bound lazily, after the driver has been loaded.
cuda_env_with = CGO_ENABLED=1 GOFLAGS="$(GOFLAGS) -tags=cuda" \
	CGO_CFLAGS="-O2 -Wno-deprecated-declarations -I$(CURDIR)/$(cuda_dir)/build/include -I$(1)" \
	CGO_LDFLAGS="-L$(CURDIR)/$(cuda_dir)/build/lib -Wl,-z,lazy"
cuda_env = $(call cuda_env_with,$(CUDA_INCLUDE))

cuda: ## Build bin/linalgd-cuda
	$(cuda_env) go build -trimpath -ldflags "$(LDFLAGS)" -o bin/linalgd-cuda ./cmd/linalgd

cuda_cxx = $(CXX) -std=c++17 -O2 -march=native -fPIC -Wall -Wextra -Wno-unknown-pragmas \
	-ffp-contract=off -fno-strict-aliasing -I$(cuda_headers_12)
cuda_ubsan := -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all

# Fully optimised, each interpreter is one huge function, which is slow to compile.
$(cuda_test_driver)/kernels.o: $(cuda_test_dir)/kernels.cpp $(cuda_test_dir)/testdriver.h $(cuda_sources)
	mkdir -p $(@D)
	$(cuda_cxx) $(cuda_ubsan) -O1 -fno-inline-functions-called-once -c -o $@ $<

$(cuda_test_driver)/libcuda.so.1: $(cuda_test_dir)/driver.cpp $(cuda_test_driver)/kernels.o
	$(cuda_cxx) $(cuda_ubsan) -shared -Wl,-soname,$(@F) -o $@ $^

$(cuda_test_driver)/libcublas.so.12: $(cuda_test_dir)/blas.cpp $(cuda_test_driver)/libcuda.so.1
	$(cuda_cxx) -O3 -fcx-limited-range -shared -o $@ $^

cuda_test = $(cuda_env) LD_LIBRARY_PATH=$(CURDIR)/$(cuda_test_driver) go test -trimpath -count=1

# CUDA_TEST_FLAGS goes to go test, as in CUDA_TEST_FLAGS='-race -run Resident'.
test-cuda: cuda $(cuda_test_driver)/libcublas.so.12 ## Test the CUDA back end through the test driver
	LINALGD_CUDA_BINARY=$(CURDIR)/bin/linalgd-cuda $(cuda_test) ./$(cuda_dir)/... $(CUDA_TEST_FLAGS)

test-cuda-large: $(cuda_test_driver)/libcublas.so.12 ## The same past 2^31 elements, in about 18 GiB of memory
	$(cuda_test) -timeout 1h -run '^TestLarge$$' ./$(cuda_dir) -large $(CUDA_TEST_FLAGS)

lint-cuda: ## Lint the CUDA back end, and compile it with CUDA 13's headers
	$(cuda_env) go vet -trimpath ./$(cuda_dir)/... ./cmd/linalgd
	$(cuda_env) $(GOLANGCI_LINT) run ./$(cuda_dir)/...
	$(call cuda_env_with,$(cuda_headers_13)) go build -trimpath ./$(cuda_dir)/...

# The oldest NVRTC of CUDA 12 makes PTX that every driver since accepts.
cuda_nvrtc = $(call cuda_tool,nvrtc,cuda-nvrtc=12.0.76)/$(cuda_target)/lib

ptx: ## Regenerate the kernels' PTX
	cd $(cuda_dir)/internal/kernels && go run ./gen
	LD_LIBRARY_PATH=$(cuda_nvrtc) python3 $(cuda_dir)/build/ptx.py \
		$(cuda_nvrtc)/libnvrtc.so.12 $(cuda_dir)/internal/kernels/src/kernels.cu $(cuda_ptx)

check-ptx: ## Assemble the PTX for six generations of GPU, and fail on a spill or too many registers
	$(cuda_dir)/build/spills $(call cuda_tool,ptxas-12,cuda-nvcc-tools=12.0.76)/bin/ptxas $(cuda_ptx) sm_70 sm_80
	$(cuda_dir)/build/spills $(call cuda_tool,ptxas-13,cuda-nvcc-tools=13.0.*)/bin/ptxas $(cuda_ptx) sm_75 sm_90 sm_100 sm_120

cuda_bundle := dist/gpu-bundle

gpu-bundle: ## Make dist/gpu-bundle, which checks and times a real GPU
	rm -rf $(cuda_bundle)
	mkdir -p $(cuda_bundle)
	$(cuda_env) go build -trimpath -ldflags "$(LDFLAGS)" -o $(cuda_bundle)/linalgd-cuda ./cmd/linalgd
	$(cuda_env) go test -c -trimpath -ldflags "-s -w" -o $(cuda_bundle)/cuda.test ./$(cuda_dir)
	CGO_ENABLED=0 go build -tags noparquet -trimpath -ldflags "$(LDFLAGS)" -o $(cuda_bundle)/linalgctl ./cmd/linalgctl
	cp $(cuda_dir)/bundle/run $(cuda_dir)/bundle/*.py $(cuda_bundle)

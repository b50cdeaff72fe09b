# `go test ./...` is the test suite and needs only Go. The targets here fetch
# whatever else they need into .tools with micromamba. `make help` lists them.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -s -w -X github.com/linalgd/linalgd/internal/version.release=$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# $(call tools,NAME,PACKAGES) is the bin folder of packages that are installed on first use.
tools = $(or $(shell scripts/conda-env $(1) $(2)),$(error $(2) could not be installed))/bin
GOLANGCI_LINT = $(call tools,golangci-lint,golangci-lint=2.12)/golangci-lint
BUF = $(call tools,buf,buf)/buf
python_tools = $(call tools,python,python=3.12 numpy grpcio grpcio-tools grpcurl ruff mypy scipy ml_dtypes dask-core distributed pytest hatchling pip)

# Every tag that hides Go files, but cuda, which lint-cuda covers.
test_tags := large,production,deploy,release

.DEFAULT_GOAL := build
.PHONY: help build dist generate lint baseline test-large test-release

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 18

build: ## Build both commands, for the CPU, in bin
	CGO_ENABLED=0 go build -trimpath -ldflags "$(LDFLAGS)" -o bin/ ./cmd/linalgd ./cmd/linalgctl

dist: ## Build an archive for each of PLATFORMS, and their checksums, in dist
	scripts/dist "$(VERSION)" "$(LDFLAGS)" $(PLATFORMS)

generate: ## Regenerate the protocol's code, the assembly and Python's tables
	cd proto && $(BUF) generate
	go generate ./backend/cpu/... ./python/...

lint: ## Lint the Go, the protocol and the Python, and check that the protocol has only grown
	go vet -tags $(test_tags) ./...
	go vet -tags noasm ./backend/cpu/...
	GOARCH=arm64 go vet ./backend/cpu/...
	$(GOLANGCI_LINT) run --build-tags $(test_tags) ./...
	$(GOLANGCI_LINT) run --build-tags noasm ./backend/cpu/...
	GOARCH=arm64 $(GOLANGCI_LINT) run ./backend/cpu/...
	for module in $$(git ls-files '*/go.mod'); do (cd $$(dirname $$module) && go vet ./... && $(GOLANGCI_LINT) run ./...) || exit; done
	go mod tidy -diff
	cd proto && $(BUF) lint && $(BUF) format --diff --exit-code && $(BUF) breaking --against ../test/release/baseline/protocol.json
	$(python_tools)/ruff check $$(git ls-files '*.py')
	$(python_tools)/ruff format --check $$(git ls-files '*.py')
	$(python_tools)/mypy $$(git ls-files '*.py' ':!python')
	cd python && $(python_tools)/mypy

baseline: ## Add new public names to the baseline, after which they may never be removed
	cd proto && $(BUF) breaking --against ../test/release/baseline/protocol.json
	cd proto && $(BUF) build --exclude-source-info -o -#format=json | python3 -m json.tool --indent 1 >../test/release/baseline/protocol.json
	go test ./test/release -run Baseline -record
	cd python && $(python_tools)/python -m pytest -q tests/test_baseline.py --record

test-large: ## Test tensors past 2 GiB and 2^31 elements, in about 12 GiB of memory
	go test -tags large -p 1 -count=1 -timeout 30m -run Large ./backend/cpu/... ./test/release

test-release: ## Test installation, the archives, grpcurl and the Python example
	PATH="$(python_tools):$$PATH" go test -tags release -count=1 -skip 'Baseline|FirstCommand' ./test/release

-include backend/cpu/cpu.mk
-include backend/cuda/cuda.mk
-include deploy/deploy.mk
-include test/test.mk
-include bench/bench.mk
-include python/python.mk

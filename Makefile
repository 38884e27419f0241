# `make demo` and `make test` install all that they need. `make help` lists the rest.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

# Extra flags for go test, such as -v or -count=1.
TESTFLAGS ?=
CONDA ?= $(firstword $(shell command -v micromamba mamba conda) micromamba)
# The folder of golangci-lint, clang-format, ruff and mypy. The default one is installed on first use.
LINTERS ?= $(CURDIR)/.tools/bin

# sources PATTERN lists the matching files outside hidden folders and build/.
sources = $(shell find . \( -name '.?*' -o -path ./build \) -prune -o -name '$(1)' -print | sort)
MODULES = $(dir $(call sources,go.mod))
# each-module COMMAND runs the command in every module, and fails at the end if any run did.
each-module = status=0; for module in $(MODULES); do echo "== $$module"; (cd $$module && $(1)) || status=1; done; exit $$status

.PHONY: help setup demo test test-models test-zoo test-versions bench fuzz generate api format
.PHONY: test-clients bench-masks soak soak-serve sweep sanitize test-cgocheck test-arm64 test-slim
.PHONY: lint lint-go lint-cpp lint-python lint-generated lint-api lint-cross

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

setup: ## Get libtorch and build the native wrapper
	go run ./cmd/ndtorch setup

demo: setup ## Read handwritten digits from 256 goroutines
	go run ./examples/digits

# The race detector would compile Beam a second time, which takes minutes.
test: setup ## Run the tests of every module; all but ndbeam with the race detector
	@$(call each-module,go test $$([ $$module = ./ndbeam/ ] || echo -race) $(TESTFLAGS) ./...)

test-models: setup ## Export real models with Python PyTorch, and compare results
	@$(call each-module,"$(CURDIR)/scripts/ci/test_tagged.sh" models -timeout 30m $(TESTFLAGS))

test-zoo: setup ## The same, over many more models
	@$(call each-module,"$(CURDIR)/scripts/ci/test_tagged.sh" 'models$(comma)zoo' -timeout 2h $(TESTFLAGS))
comma := ,

test-clients: setup $(LINTERS)/golangci-lint ## Drive package serve with OpenAI's Go and Python clients, langchaingo and Eino
	cd internal/testing/clients && go test -tags clients -timeout 30m $(TESTFLAGS) . && $(LINTERS)/golangci-lint run --build-tags clients

test-versions: ## Run the tests on other builds of libtorch; VERSIONS picks some
	CONDA="$(CONDA)" scripts/ci/test_versions.sh $(VERSIONS)

test-arm64: ## Cross-build for Arm and run the tests under qemu; CPUS and PACKAGES narrow it
	CONDA="$(CONDA)" scripts/ci/test_arm64.sh $(TESTFLAGS)

test-slim: export NDTORCH_HOME = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ndtorch/slim
test-slim: ## Run the library's tests on a libtorch without MKL, and the Dockerfile's steps in an empty root
	go run ./cmd/ndtorch setup --slim
	go test -count=1 $(TESTFLAGS) ./engine ./ndarray ./model ./pipeline ./generate ./internal/compile/...
	scripts/ci/test_tagged.sh slim -count=1 $(TESTFLAGS)

bench: ## Measure against ONNX Runtime, OpenVINO and Python, and rewrite docs/performance.md; BENCHFLAGS narrows it
	go run -C bench . -write $(BENCHFLAGS)

bench-masks: ## Check the JSON Schemas in the folder DATA, and time masks for the TOKENIZER folder beside llguidance
	go run -C bench ./masks -python "$(or $(NDTORCH_PYTHON),python3)" -tokenizer "$(abspath $(TOKENIZER))" $(BENCHFLAGS) "$(abspath $(DATA))"

soak-serve: setup ## All of the server's routes from 256 clients, for SOAKTIME (10m)
	go test ./internal/testing/stress/serving -v -count=1 -timeout 1h -soak.time $(or $(SOAKTIME),10m)

soak: setup soak-serve ## That, ten minutes of mixed load on the libraries, then long runs of the property and damage tests
	go test ./internal/testing/stress -v -timeout 1h -run Soak -soak.time 10m -soak.requests 1000000
	go test ./internal/testing/stress -race -timeout 1h -run 'Owner' -rapid.checks 5000
	go test ./internal/testing/stress -v -timeout 1h -run Damaged -damages 8000 -eachbit

sweep: setup ## Call every operator with wrong arguments, in child processes
	nice go test ./internal/testing/sweep -v -timeout 0 -calls 500 -rounds 2

sanitize: ## Run the tests on a wrapper built with AddressSanitizer and UBSan
	scripts/ci/sanitize.sh $(TESTFLAGS)

test-cgocheck: setup ## Run the tests with the complete check of cgo's pointer rules
	GOEXPERIMENT=cgocheck2 go test $(TESTFLAGS) ./engine ./ndarray ./model ./arrayio ./vision ./internal/testing/stress

fuzz: setup ## Run each fuzz test for FUZZTIME (30s); FUZZ is a pattern that picks some
	scripts/ci/fuzz.sh '$(FUZZ)'

api: ## Record the exported API in api.txt
	go run ./internal/tools/apirecord -write

generate: setup ## Rewrite the generated files
	go generate ./...

format: $(LINTERS)/ruff ## Format Go, C++ and Python
	gofmt -w $(call sources,*.go)
	$(LINTERS)/clang-format -i $(CPP)
	$(LINTERS)/ruff format .

lint: lint-go lint-cpp lint-python lint-generated lint-api lint-cross ## Run every linter

# Its cache is keyed by content but holds paths, so one that another checkout filled gives false findings.
lint-go: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint
lint-go: $(LINTERS)/golangci-lint
	@$(call each-module,$(LINTERS)/golangci-lint run ./... && go mod tidy -diff)

CPP = $(call sources,*.cpp) $(call sources,*.h)
# A runtime is rebuilt when CXXFLAGS changes, so this one is kept apart unless the flag is already on.
lint-cpp: $(LINTERS)/clang-format setup
	$(LINTERS)/clang-format --dry-run --Werror $(CPP)
	scripts/ci/one_unit.sh
ifeq ($(filter -Werror,$(CXXFLAGS)),)
	CXXFLAGS="$(CXXFLAGS) -Werror" go run ./cmd/ndtorch setup --home build/werror
endif

lint-python: $(LINTERS)/ruff
	$(LINTERS)/ruff check .
	$(LINTERS)/ruff format --check $(call sources,*.py)
	$(LINTERS)/mypy $(call sources,*.py)

lint-generated: setup
	@before=$$(git diff HEAD; git status --porcelain); go generate ./...; \
	[ "$$before" = "$$(git diff HEAD; git status --porcelain)" ] || \
	{ git status --short; echo "Generated files were stale; commit them as they are now." >&2; exit 1; }

lint-cross:
	CONDA="$(CONDA)" scripts/ci/cross.sh

lint-api:
	go run ./internal/tools/apirecord

$(addprefix $(CURDIR)/.tools/bin/,golangci-lint clang-format ruff) &: scripts/ci/linters.txt
	rm -rf .tools
	$(CONDA) create --yes --prefix "$(CURDIR)/.tools" --override-channels --channel conda-forge $$(grep -v '^#' $<)
	touch .tools/bin/{golangci-lint,clang-format,ruff}

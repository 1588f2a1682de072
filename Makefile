SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMG ?= hawser:dev
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
CONTAINER_TOOL ?= $(firstword $(foreach t,docker podman buildah,$(if $(shell command -v $(t)),$(t))) docker)
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
BUILDFLAGS ?= -trimpath
PUSH ?= true
INSTALLFLAGS ?=
KUBECTL ?= kubectl
PKG ?= ./...
TESTFLAGS ?=
SEED ?= 0
STEPS ?= 1000
REPLICAS ?= 3
BENCH ?= Default
BENCHFLAGS ?=
BIOMEFLAGS ?=

CONTROLLER_GEN_VERSION := 0.23.0
GOLANGCI_LINT_VERSION := 2.12.2
BIOME_VERSION := 2.4.10
TYPESCRIPT_VERSION := 5.9.3
CONTROLLER_GEN := bin/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
PAGE_LINTERS := bin/page-linters-$(BIOME_VERSION)-$(TYPESCRIPT_VERSION)/bin

STAMP = -X hawser.dev/hawser/internal/version.release=$(VERSION)
# The race detector needs cgo, and cgo needs a C compiler.
HAS_CC = $(shell command -v $(firstword $(shell go env CC)))

export CGO_ENABLED := 0

.PHONY: help build test test-pods soak bench lint lint-page generate demo tools control-plane image push deploy dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/hawser
	go build -ldflags '$(STAMP)' -o bin/hawser ./cmd/hawser

demo: build control-plane ## Run the agent against a throwaway control plane and Git server
	@go build -o bin/demo ./hack/demo
	@exec bin/demo -hawser bin/hawser -examples examples

# In the end-to-end tests the agent has the race detector; their harness is quicker without.
# They begin with tests that mostly wait, so the other packages run beside them.
# Results are never cached: Go cannot see that a test runs a binary built from other packages.
test: tools ## Run every test that needs no node (PKG=./render and TESTFLAGS='-run X' narrow it)
	$(if $(HAS_CC),,@echo 'There is no C compiler, so the race detector is off.')
	@all=$$(go list $(PKG) | sed '\|/test/bench$$|d'); status=0; log=$$(mktemp); trap 'rm -f "$$log"' EXIT; \
	units=$$(grep -v '/test/e2e$$' <<<"$$all" || true); \
	if [[ $$units != "$$all" ]]; then go test -count=1 -timeout 40m $(TESTFLAGS) ./test/e2e $(if $(HAS_CC),-race-agent); fi >"$$log" 2>&1 & \
	if [[ $$units ]]; then $(if $(HAS_CC),CGO_ENABLED=1 go test -race,go test) -count=1 -timeout 20m $(TESTFLAGS) $$units || status=1; fi; \
	wait $$! || status=1; cat "$$log"; exit $$status

test-pods: ## Run the tests in which Pods really run (needs Linux with cgroup v1, and root)
	go test -tags pods -count=1 -timeout 30m $(TESTFLAGS) ./internal/testenv/node ./test/pods

soak: control-plane ## Run the fault test for STEPS steps (SEED=N repeats a run)
	go test ./test/e2e -count=1 -timeout 0 -v -run '^TestSoak$$' -soak.seed $(SEED) -soak.steps $(STEPS) -soak.replicas $(REPLICAS) -patience 6m $(TESTFLAGS)

bench: control-plane ## Measure the agent (BENCH=Growth/mono and BENCHFLAGS='-growth.apps 10000' choose what)
	go test $(if $(filter Pods%,$(BENCH)),-tags pods) ./test/bench -timeout 0 -bench '$(BENCH)' -benchtime 1x $(BENCHFLAGS)

# The linter's cache is this checkout's own. It holds absolute paths, and findings that another checkout has left there
# are matched against that one's files: once those are gone, no exclusion applies.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(GOLANGCI_LINT) lint-page ## Compile, vet and lint
	go build $(PKG)
	go vet -tags pods $(PKG)
	$(GOLANGCI_LINT) run --allow-serial-runners $(PKG)

lint-page: export PATH := $(CURDIR)/$(PAGE_LINTERS):$(PATH)
lint-page: $(PAGE_LINTERS)/biome ## Lint the web page's code, and check its types (BIOMEFLAGS=--write formats it)
	cd cmd/hawser/internal/ui && biome check --error-on-warnings $(BIOMEFLAGS) && node $(CURDIR)/$(PAGE_LINTERS)/../lib/node_modules/typescript/bin/tsc

generate: $(CONTROLLER_GEN) ## Regenerate the CRD, the deep-copy code, the PrometheusRule and docs/reference/commands.md
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=manifests/crd
	go run ./hack/prometheus-rule manifests/monitoring/alerts.yaml manifests/monitoring/prometheus-rule.yaml
	page=$$(go run ./cmd/hawser reference); printf '%s\n' "$$page" >docs/reference/commands.md

tools: control-plane ## Fetch and cache the control plane, kubectl, Prometheus, promtool, Alertmanager, Gitea, a registry and their tools
	@go run ./hack/fetch-tools -monitoring
	@go run ./hack/fetch-tools -sources

control-plane:
	@echo 'Finding the control plane (the first run downloads it and builds etcd)'
	@go run ./hack/fetch-tools

image: ## Build the container image IMG from the Dockerfile, with a container engine
	$(CONTAINER_TOOL) build --build-arg VERSION=$(VERSION) --tag $(IMG) .

NEED_IMG = $(if $(filter file,$(origin IMG)),$(error Name an image that the cluster can pull: make $@ IMG=REGISTRY/NAME:TAG))

push: ## Build the image IMG for IMAGE_PLATFORMS, push it, and print its name with its digest
	$(NEED_IMG)
	@dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; binaries=(); \
	for platform in $(IMAGE_PLATFORMS); do \
	  echo "Building for $$platform" >&2; \
	  GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(BUILDFLAGS) -ldflags '-s -w $(STAMP)' -o "$$dir/$$platform" ./cmd/hawser; \
	  binaries+=("$$platform=$$dir/$$platform"); \
	done; \
	go run ./hack/push-image '$(IMG)' "$${binaries[@]}"

# With its digest in the Deployment, an image that is pushed again under the same tag is rolled out too.
deploy: ## Push the image IMG (unless PUSH=false), and install it in kubectl's current context with INSTALLFLAGS
	$(NEED_IMG)
	$(if $(filter --context% --kubeconfig% --force-conflicts% --timeout%,$(INSTALLFLAGS)),$(error kubectl does the install, so write: KUBECTL='kubectl --context NAME'))
	@image=$$($(if $(filter false,$(PUSH)),echo '$(IMG)',$(MAKE) --silent --no-print-directory push)); \
	objects=$$(go run ./cmd/hawser install --export --image "$$image" $(INSTALLFLAGS)); \
	$(KUBECTL) apply --server-side -f - <<<"$$objects"
	@# A wait for a condition fails at once on a CRD that has none yet. It gets its first with its accepted names.
	$(KUBECTL) wait --for='jsonpath={.status.acceptedNames.kind}=HawserApp' crd/hawserapps.hawser.dev
	$(KUBECTL) wait --for=condition=Established crd/hawserapps.hawser.dev

dist: ## Build release archives for PLATFORMS, and the Helm chart, in dist/
	rm -rf dist
	for platform in $(PLATFORMS); do \
	  os=$${platform%/*} arch=$${platform#*/}; name=hawser-$(VERSION)-$$os-$$arch; \
	  GOOS=$$os GOARCH=$$arch go build $(BUILDFLAGS) -ldflags '-s -w $(STAMP)' -o dist/$$name/hawser ./cmd/hawser; \
	  cp -R LICENSE *.md docs examples manifests dist/$$name; \
	  COPYFILE_DISABLE=1 tar -C dist -czf dist/$$name.tar.gz $$name; \
	  rm -r dist/$$name; \
	done
	go run -ldflags '$(STAMP)' ./cmd/hawser chart dist
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz *.tgz >SHA256SUMS

$(CONTROLLER_GEN):
	GOBIN='$(CURDIR)/$(@D)' go install sigs.k8s.io/controller-tools/cmd/controller-gen@v$(CONTROLLER_GEN_VERSION)

$(GOLANGCI_LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(@D:/bin=)' --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION)
else
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif

$(PAGE_LINTERS)/biome:
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(@D:/bin=)' --override-channels --channel conda-forge biome=$(BIOME_VERSION) typescript=$(TYPESCRIPT_VERSION)
else
	npm install --global --prefix '$(CURDIR)/$(@D:/bin=)' @biomejs/biome@$(BIOME_VERSION) typescript@$(TYPESCRIPT_VERSION)
endif

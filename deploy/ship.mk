# Packages, images and their tests. The Makefile includes this.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCHIVE := fleet-$(VERSION)-linux-$(shell uname -m)
DIST := $(TARGET)/dist
SERVICES := $(TARGET)/services
IMAGE := fleet
TAG := $(VERSION)

# The tests default to the quickest build. `make test-packages PROFILE=release FEATURES=bedrock,vertex` tries a release's.
PROFILE := release
FEATURES := $(PROVIDERS)
test-k8s test-compose test-packages: PROFILE := dev
test-k8s test-compose test-packages: FEATURES :=
BUILD = --profile $(PROFILE) $(if $(FEATURES),--features $(FEATURES))
PROGRAMS = $(TARGET)/$(PROFILE:dev=debug)

.PHONY: version dist wheel images test-chart test-k8s test-compose test-packages deployment-images lint-deploy

version:
	@echo $(VERSION)

dist: toolchain
	cargo build --locked --package fleet-cli $(BUILD)
	scripts/archive $(PROGRAMS) $(DIST) $(ARCHIVE)

wheel: toolchain $(TARGET)/python/maturin/bin/maturin
	$(TARGET)/python/maturin/bin/maturin build $(BUILD) --out $(DIST)

images: dist image
	docker build --tag $(IMAGE):$(TAG) $(if $(BASE),--build-arg BASE=$(BASE)) --file deploy/fleet.Dockerfile $(DIST)/$(ARCHIVE)/bin
	docker tag fleet-sandbox:latest $(IMAGE)-sandbox:$(TAG)

test-chart: $(PYTHON)/installed $(SERVICES)/helm
	$(PYTHON)/bin/pytest tests/deploy/test_chart.py

test-k8s: deployment-images $(SERVICES)/helm $(SERVICES)/kubernetes/fetched
	@scripts/need jq openssl ip
	docker --host unix:///var/run/docker.sock save --output $(TARGET)/deployment-images.tar $(addprefix fleet-test:,service sandbox nats engine jaeger)
	scripts/kubernetes-node $(SERVICES)/kubernetes $(TARGET)/kubernetes-logs $(PYTHON)/bin/pytest tests/deploy/test_kubernetes.py

test-compose: deployment-images
	@scripts/need docker-compose ip
	$(PYTHON)/bin/pytest tests/deploy/test_compose.py

test-packages: $(PYTHON)/installed
	cargo build --locked --workspace
	$(MAKE) --no-print-directory dist wheel PROFILE=$(PROFILE) FEATURES=$(FEATURES)
	scripts/test-images
	CARGO_BUILD='$(BUILD)' $(PYTHON)/bin/pytest tests/deploy/test_packages.py

deployment-images: toolchain $(PYTHON)/installed $(SERVICES)/nats-server $(SERVICES)/gitea $(SERVICES)/jaeger
	cargo build --locked --workspace
	cargo build --locked --workspace $(BUILD)
	scripts/deployment-images $(PROGRAMS) $(SERVICES)

lint-deploy: $(SERVICES)/actionlint
	shellcheck deploy/backup
	$< .github/workflows/*.yml deploy/github-actions.yml

$(TARGET)/python/maturin/bin/maturin:
	@scripts/need venv
	python3 -m venv $(TARGET)/python/maturin
	$(@D)/pip install --quiet maturin==1.16.0

$(SERVICES)/helm:
	scripts/fetch-conda helm kubernetes-helm=4.2.0 $@

$(SERVICES)/actionlint:
	scripts/fetch-conda actionlint actionlint=1.7.12 $@

$(SERVICES)/kubernetes/fetched: scripts/fetch-kubernetes
	scripts/fetch-kubernetes $(@D)
	@touch $@

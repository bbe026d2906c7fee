TARGET := $(or $(CARGO_TARGET_DIR),target)

# Bedrock and Vertex are a large build, so only releases and their own tests have them.
PROVIDERS := bedrock,vertex

PYTHON := $(TARGET)/python/tests
CLAUDE = $(PYTHON)/lib/python*/site-packages/claude_agent_sdk/_bundled/claude

.PHONY: demo test chaos soak fuzz conformance eval test-model lint bench bench-programs bench-sandbox bench-dashboard image toolchain

demo: toolchain
	cargo build --locked --workspace
	@$(TARGET)/debug/fleet-demo $(TARGET)/debug/fleet $(if $(DASHBOARD),--dashboard)

test: toolchain $(PYTHON)/installed $(TARGET)/services/nats-server $(TARGET)/services/gitea
	@scripts/need chromium faketime jq openssl
	scripts/test-images
	cargo test --locked --workspace --no-fail-fast
	cargo build --locked --workspace
	$(PYTHON)/bin/pytest tests/sdk
	$(PYTHON)/bin/pytest tests/eval
	$(PYTHON)/bin/pytest tests/dashboard
	$(MAKE) --no-print-directory test-chart
	$(TARGET)/debug/fleet-chaos --fleet $(TARGET)/debug/fleet --runs 50 --faults 10
	cargo test --locked --package fleet-model --features $(PROVIDERS)

SEED ?= 1
chaos: toolchain $(TARGET)/services/nats-server
	cargo build --locked --workspace
	$(TARGET)/debug/fleet-chaos --fleet $(TARGET)/debug/fleet --seed $(SEED)

MINUTES ?= 20
soak: toolchain $(TARGET)/services/nats-server
	scripts/test-images
	cargo build --locked --release --workspace
	$(TARGET)/release/fleet-chaos --fleet $(TARGET)/release/fleet --seed $(SEED) --runs 100 --faults 10 --soak $(MINUTES)

# SECONDS is for each target. TARGETS names some, in place of all.
SECONDS ?= 30
fuzz: toolchain
	@scripts/need g++
	scripts/fuzz $(TARGET)/fuzz $(SECONDS) $(TARGETS)

conformance: toolchain $(PYTHON)/installed
	cargo build --locked --workspace
	$(PYTHON)/bin/python tests/sdk/conformance.py

# Spends money on the configured model, up to a cap. ARGS=--help lists the options.
eval: toolchain
	@scripts/need python3
	cargo build --locked --workspace
	@python3 tests/eval/evaluate.py --fleet $(TARGET)/debug/fleet --out $(TARGET)/eval $(ARGS)

lint: toolchain $(PYTHON)/installed
	@scripts/need shellcheck tsc
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo clippy --locked --package fleet-model --features $(PROVIDERS) --all-targets -- --deny warnings
	RUSTDOCFLAGS='--deny warnings' cargo doc --locked --workspace --no-deps --lib
	shellcheck .ci/run scripts/* tests/real_model/run $(shell find crates -name '*.sh')
	tsc --project crates/server/dashboard/jsconfig.json
	$(MAKE) --no-print-directory lint-deploy
	$(PYTHON)/bin/ruff check --no-cache .
	$(PYTHON)/bin/ruff format --no-cache --check .

# ONLY names some of the measurements that `fleet-bench --help` lists.
bench: toolchain $(PYTHON)/installed $(TARGET)/services/nats-server
	cargo build --locked --release --workspace
	@scripts/need chromium rg
	scripts/test-images
	@$(MAKE) --no-print-directory --keep-going bench-programs $(if $(ONLY),,bench-sandbox bench-dashboard)

# Each is a target of its own, so that a missed figure fails `make bench` and hides none of the rest.
bench-programs:
	$(TARGET)/release/fleet-bench --fleet $(TARGET)/release/fleet --claude $(CLAUDE) --python $(PYTHON)/bin/python $(ONLY)

bench-sandbox:
	cargo bench --locked --workspace --bench sandbox

bench-dashboard:
	$(PYTHON)/bin/python tests/dashboard/bench.py --programs $(TARGET)/release

test-model: toolchain
	@scripts/need venv
	cargo build --locked --workspace
	tests/real_model/run $(TARGET)/debug/fleet $(TARGET)/real-model

# The default sandbox. BASE names another image of the Debian family to build it on.
image:
	docker build --tag fleet-sandbox:latest $(if $(BASE),--build-arg BASE=$(BASE)) - <deploy/sandbox.Dockerfile

include deploy/ship.mk

toolchain:
	@scripts/need cargo cc git

$(PYTHON)/installed: tests/requirements.txt
	@scripts/need venv
	python3 -m venv $(PYTHON)
	$(PYTHON)/bin/pip install --quiet --requirement $<
	@touch $@

$(TARGET)/services/nats-server:
	scripts/fetch-nats $(@D)

$(TARGET)/services/gitea:
	scripts/fetch-conda gitea gitea=1.25.5 $@

$(TARGET)/services/jaeger:
	scripts/fetch-conda jaeger-all-in-one jaeger-all-in-one=1.31.0 $@

$(TARGET)/services/promtool:
	scripts/fetch-deb prometheus $(@D)/prometheus
	ln -sf prometheus/usr/bin/promtool $@

test: $(TARGET)/services/jaeger $(TARGET)/services/promtool

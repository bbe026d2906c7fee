TARGET := $(or $(CARGO_TARGET_DIR),target)

# Python packages, each in an environment of its own.
RUFF := $(TARGET)/python/ruff==0.17.8
AGENT_SDK := $(TARGET)/python/claude-agent-sdk==0.2.205

.PHONY: demo test lint bench toolchain

demo: toolchain
	cargo build --locked --workspace
	@$(TARGET)/debug/fleet-demo $(TARGET)/debug/fleet

test: toolchain
	cargo test --locked --workspace

lint: toolchain
	@scripts/need shellcheck
	@$(call install_python,$(RUFF))
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	shellcheck .ci/run scripts/*
	$(RUFF)/bin/ruff check --no-cache .
	$(RUFF)/bin/ruff format --no-cache --check .

bench: toolchain
	@$(call install_python,$(AGENT_SDK))
	cargo build --locked --release --workspace
	$(TARGET)/release/fleet-bench --fleet $(TARGET)/release/fleet \
		--claude $(AGENT_SDK)/lib/python*/site-packages/claude_agent_sdk/_bundled/claude

toolchain:
	@scripts/need cargo cc git

install_python = test -e $1/installed || \
	{ scripts/need venv && python3 -m venv $1 && $1/bin/pip install --quiet $(notdir $1) && touch $1/installed; }

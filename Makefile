.PHONY: test demo bench bench-docs lint fuzz image static

# Unit tests, then scenarios on a real control plane. The scenarios run the binary, so it is built first.
test:
	cargo build --workspace --locked
	cargo test --workspace --locked --no-fail-fast
	@test -n "$$PLANGATE_OUTSIDE" || echo "PLANGATE_OUTSIDE is not set, so the tests listed as ignored were left out:" \
		"those on OLM's real CRDs, config-policy-controller's CRD and other people's files. See docs/testing.md."

# The main job on a throwaway control plane, with a stand-in for OLM.
demo:
	cargo build --workspace --locked
	@"$${CARGO_TARGET_DIR:-target}/debug/demo"

# Linux only; BENCH_ARGS=--help lists the options. plangate is built alone, so that it has the features that it ships with.
bench:
	cargo build --profile bench --locked --workspace --bin bench --example dense_plan
	cargo build --release --locked -p plangate
	@"$${CARGO_TARGET_DIR:-target}/release/bench" run $(BENCH_ARGS)

# Rewrites the tables and the chart of docs/performance.md from the kept results.
bench-docs:
	cargo build --workspace --locked
	@"$${CARGO_TARGET_DIR:-target}/debug/bench" publish tests/bench/results/*.json

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo check --workspace --locked

# Ten minutes each on version ranges, plans, templates and bundles; FUZZ_SECONDS changes that.
fuzz:
	fuzz/run

IMAGE ?= registry.example.com/plangate:$(shell sed -n 's/^appVersion: //p' charts/plangate/Chart.yaml)
ENGINE ?= $(if $(shell command -v docker),docker,podman)
# `source` compiles inside the rust image. `host` compiles here, on Linux, and pulls no image.
BINARY ?= source
ARCH := $(subst aarch64,arm64,$(subst x86_64,amd64,$(shell uname -m)))

image: $(if $(filter host,$(BINARY)),static)
	$(ENGINE) build --build-arg BINARY=$(BINARY) --tag $(IMAGE) .

# Naming a target keeps the flag away from build scripts and macros, which cannot be static.
static:
	RUSTFLAGS="-C target-feature=+crt-static" \
	cargo install --locked --no-track --force --path crates/cli --target host-tuple --root dist/$(ARCH)

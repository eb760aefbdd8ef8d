.PHONY: test demo lint fuzz

# Everything: unit tests, then scenarios on a real control plane. The scenarios run the binary, so it is built first.
test:
	cargo build --workspace --locked
	cargo test --workspace --locked --no-fail-fast

# The main job on a throwaway control plane, with a stand-in for OLM.
demo:
	cargo build --workspace --locked
	@"$${CARGO_TARGET_DIR:-target}/debug/demo"

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo check --workspace --locked

# Ten minutes each on the range parser, the plan reader and the templates; FUZZ_SECONDS changes that.
fuzz:
	fuzz/run

.PHONY: demo test build setup

# The engines and readers that the tests compare with.
TEST_TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sqlmoat/tests

# Answers a query on the built-in sample shop.
demo: build
	@cargo run --quiet --release -- call run_query '{"sql": "SELECT city, count(*) AS orders, sum(amount) AS revenue FROM orders JOIN customers ON customers.id = customer_id GROUP BY city ORDER BY revenue DESC"}'

test: setup $(TEST_TOOLS)/installed
	cargo test --workspace --locked

build: setup
	cargo build --release --locked

setup:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(TEST_TOOLS)/installed: tests/install tests/node/package.json tests/python/requirements.txt
	tests/install $(TEST_TOOLS)
	touch $@

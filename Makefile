.PHONY: demo test test-guard test-components test-packages build dist setup

# The engines and readers that the tests compare with.
TEST_TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sqlmoat/tests

# Answers a query on the built-in sample shop.
demo: build
	@cargo run --quiet --release -- call run_query '{"sql": "SELECT city, count(*) AS orders, sum(amount) AS revenue FROM orders JOIN customers ON customers.id = customer_id GROUP BY city ORDER BY revenue DESC"}'

test: setup $(TEST_TOOLS)/installed
	cargo test --workspace --locked

# The quick loop: it builds neither the guest nor the binary.
test-guard:
	cargo test --locked --package sqlmoat-sql --package sqlmoat-policy --lib

# These need clang, so `make test` leaves them out. See standalone/build.
test-components: setup $(TEST_TOOLS)/installed
	standalone/build $(TEST_TOOLS)/components guest
	cargo build --workspace --locked --features sqlmoat-rust-host/compiler --bin rust_host
	cargo test --workspace --locked --test e2e -- --ignored components::

test-packages: dist $(TEST_TOOLS)/installed
	cargo test --workspace --locked --test e2e -- --ignored packages::

dist: setup
	standalone/build dist
	packaging/build

build: setup
	cargo build --release --locked

setup:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(TEST_TOOLS)/installed: tests/install tests/node/package.json tests/python/requirements.txt
	tests/install $(TEST_TOOLS)
	touch $@

# From the repository's root: docker build --file deploy/Dockerfile --tag sqlmoat .
FROM rust:1.95-bookworm AS build
# npm fetches DuckDB's library.
RUN apt-get update && apt-get install --yes --no-install-recommends npm && rustup target add wasm32-wasip2
WORKDIR /source
COPY . .
RUN cargo build --release --locked
# A first query on a file unpacks the library. Beside the binary it needs no disk that can be both written and run.
RUN echo a >/tmp/t.csv && XDG_CACHE_HOME=/unpacked target/release/sqlmoat call run_query '{"sql": "FROM t"}' /tmp/t.csv

FROM debian:bookworm-slim
# The authorities are for sslrootcert=system. ssh reaches a bastion, and runs only as a user who has a name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --create-home sqlmoat
COPY --from=build /source/target/release/sqlmoat /unpacked/sqlmoat/duckdb/libduckdb-* /usr/local/bin/
# It writes only beneath /tmp, so the rest can be read-only. A driver's library goes in /usr/local/bin too.
USER 65532:65532
ENV SQLMOAT_TRANSPORT=http SQLMOAT_HOST=0.0.0.0
EXPOSE 3000
ENTRYPOINT ["sqlmoat"]

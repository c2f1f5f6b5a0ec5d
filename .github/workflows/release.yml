name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  packages:
    strategy:
      matrix:
        # A binary needs the C library that it was built with, so Linux builds in an older system.
        include:
          - { os: ubuntu-24.04, container: "ubuntu:22.04" }
          - { os: ubuntu-24.04-arm, container: "ubuntu:22.04" }
          - { os: macos-15 }
          - { os: windows-2025 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - if: matrix.container
        run: |
          apt-get update && apt-get install --yes build-essential curl git python3-pip
          curl --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal --target wasm32-wasip2 && rustup default 1.95
      - if: runner.os == 'Windows'
        run: choco install nasm && echo 'C:\Program Files\NASM' >>"$GITHUB_PATH"
      - run: packaging/build
      - name: Try the binary
        run: |
          test "v$(target/release/sqlmoat --version | cut -d ' ' -f 2)" = "$GITHUB_REF_NAME"
          printf 'a\n1\n' >t.csv
          target/release/sqlmoat call run_query '{"sql": "SELECT count(*) FROM orders"}'
          target/release/sqlmoat call run_query '{"sql": "SELECT * FROM t"}' t.csv
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: |
            dist/sqlmoat-*
            dist/server.json

  components:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes clang llvm wasi-libc
      - run: make setup && standalone/build dist
      - run: ls dist/sqlmoat-{guest,standalone,http,tools}.wasm dist/sqlmoat-wit-*.wasm
      - run: python3 packaging/licences.py "$(rustc --print host-tuple)" >dist/THIRD-PARTY-LICENSES
      - run: cd dist && for file in *.wasm; do sha256sum "$file" >"$file.sha256"; done
      - uses: actions/upload-artifact@v4
        with:
          name: components
          path: dist

  image:
    needs: [packages, components]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - name: Push the image and the chart
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --file deploy/Dockerfile --tag "$REGISTRY/sqlmoat:$version" .
          docker run --rm --read-only --tmpfs /tmp --env SQLMOAT_TRANSPORT=stdio "$REGISTRY/sqlmoat:$version" check
          docker push "$REGISTRY/sqlmoat:$version"
          helm package deploy/chart --version "$version" --app-version "$version"
          helm push "sqlmoat-$version.tgz" "oci://$REGISTRY/charts"

  publish:
    needs: [packages, components]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          registry-url: ${{ vars.NPM_REGISTRY }}
      # The launcher comes last, so that the packages which it needs are there.
      - run: for file in dist/sqlmoat-[a-z]*.tgz dist/sqlmoat-[0-9]*.tgz; do npm publish "./$file"; done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

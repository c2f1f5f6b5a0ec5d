//! Builds the guest from source and precompiles it, so that the binary needs no compiler and no cache.

#[path = "src/sandbox/engine_config.rs"]
mod engine_config;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const GUEST_TARGET: &str = "wasm32-wasip2";

/// Enough for the deepest SQL that the guard lets the parser see.
const GUEST_STACK_BYTES: usize = 8 << 20;

fn main() -> Result<()> {
    for input in
        ["../guest", "../sql", "typed/src/order.rs", "../tests/rogue", "../wit", "../Cargo.lock", "../Cargo.toml"]
    {
        println!("cargo::rerun-if-changed={input}");
    }
    if loader_unpacks_relocations() {
        // Unpacked, they are megabytes that every start must read.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if env::var_os("LIBSQLITE3_FLAGS").is_none() {
        println!("cargo::warning=.cargo/config.toml was not read, so SQLite will lack sqrt, median and the like");
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut config = engine_config::engine_config(env::var_os("CARGO_CFG_WINDOWS").is_some());
    // Naming the target keeps Cranelift to its baseline CPU features, not this machine's.
    config.target(&env::var("TARGET")?)?;
    let engine = wasmtime::Engine::new(&config)?;
    let embed = |name: &str| {
        // clippy has its own OUT_DIR, and links nothing.
        let precompiled = match env::var_os("CLIPPY_ARGS") {
            Some(_) => Vec::new(),
            None => engine.precompile_component(&fs::read(build_component(name, &out_dir)?)?)?,
        };
        Ok(fs::write(out_dir.join(name).with_extension("cwasm"), precompiled)?)
    };
    // The tests of the host's walls need a hostile guest, which no release holds.
    println!("cargo::rustc-check-cfg=cfg(rogue_guest)");
    if env::var("PROFILE")? != "release" {
        println!("cargo::rustc-cfg=rogue_guest");
        embed("rogue")?;
    }
    embed("guest")
}

fn build_component(name: &str, out_dir: &Path) -> Result<PathBuf> {
    let profile = if env::var("PROFILE")? == "release" { "guest-release" } else { "guest" };
    // Beside `debug` and `release`, whose locks the outer cargo holds.
    let target_dir = out_dir.ancestors().nth(4).context("OUT_DIR is not in a target directory")?.join("guest");
    let status = Command::new(env::var("CARGO")?)
        .args(["rustc", "--locked", "--package", &format!("sqlmoat-{name}"), "--crate-type", "cdylib"])
        .args(["--profile", profile, "--target", GUEST_TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(["--", &format!("-Clink-arg=-zstack-size={GUEST_STACK_BYTES}")])
        // These are meant for the host's build, or for clippy.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .status()?;
    ensure!(status.success(), "the guest did not build. If its target is missing: rustup target add {GUEST_TARGET}");
    Ok(target_dir.join(GUEST_TARGET).join(profile).join(format!("sqlmoat_{name}.wasm")))
}

/// True for a native build on glibc 2.36 or later.
fn loader_unpacks_relocations() -> bool {
    let reported =
        Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|output| output.stdout).unwrap_or_default();
    let minor =
        String::from_utf8_lossy(&reported).trim().strip_prefix("glibc 2.").and_then(|minor| minor.parse::<u32>().ok());
    env::var("TARGET") == env::var("HOST") && minor >= Some(36)
}

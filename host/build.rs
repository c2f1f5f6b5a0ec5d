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

/// Set in `.cargo/config.toml`.
const SQLITE_FLAGS: &str = "LIBSQLITE3_FLAGS";

fn main() -> Result<()> {
    for input in [
        "../guest",
        "../sql",
        "../libs/typed/src/order.rs",
        "../tests/rogue",
        "../wit",
        "../Cargo.lock",
        "../Cargo.toml",
    ] {
        println!("cargo::rerun-if-changed={input}");
    }
    if loader_unpacks_relocations() {
        // Unpacked, they are megabytes that every start must read.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={SQLITE_FLAGS}");
    if env::var_os(SQLITE_FLAGS).is_none_or(|flags| flags.is_empty()) {
        link_sqlite_with_our_flags(&out_dir)?;
    }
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

/// A cargo of our own, and the directory that it builds in.
fn nested_cargo(command: &str, out_dir: &Path) -> Result<(Command, PathBuf)> {
    // Beside `debug` and `release`, whose locks the outer cargo holds.
    let target_dir = out_dir.ancestors().nth(4).context("OUT_DIR is not in a target directory")?.join("guest");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args([command, "--locked", "--target-dir"])
        .arg(&target_dir)
        // These are meant for the host's build, or for clippy.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", &target_dir);
    Ok((cargo, target_dir))
}

/// `cargo install --git` does not read `.cargo/config.toml`, and so its SQLite lacks `sqrt`, `median` and the like.
/// A nested cargo does read it. Its SQLite is linked first and whole, so the linker takes nothing from the other.
fn link_sqlite_with_our_flags(out_dir: &Path) -> Result<()> {
    let profile = if env::var("PROFILE")? == "release" { "release" } else { "dev" };
    let (mut cargo, _) = nested_cargo("check", out_dir)?;
    let output = cargo
        .args(["--package", "libsqlite3-sys", "--profile", profile, "--message-format=json"])
        .args(["--target", &env::var("TARGET")?])
        .env_remove(SQLITE_FLAGS)
        .output()?;
    ensure!(output.status.success(), "SQLite did not build: {}", String::from_utf8_lossy(&output.stderr));
    let messages = String::from_utf8(output.stdout)?;
    let built = messages
        .lines()
        .filter(|message| message.contains("libsqlite3-sys"))
        .find_map(|message| message.split_once(r#""out_dir":""#)?.1.split('"').next())
        .context("cargo did not say where SQLite was built")?;
    fs::copy(Path::new(&built.replace(r"\\", r"\")).join("libsqlite3.a"), out_dir.join("flagged_sqlite.a"))?;
    println!("cargo::rustc-link-search=native={}", out_dir.display());
    println!("cargo::rustc-link-lib=static:+whole-archive,+verbatim=flagged_sqlite.a");
    Ok(())
}

fn build_component(name: &str, out_dir: &Path) -> Result<PathBuf> {
    let profile = if env::var("PROFILE")? == "release" { "guest-release" } else { "guest" };
    let (mut cargo, target_dir) = nested_cargo("rustc", out_dir)?;
    let status = cargo
        .args(["--package", &format!("sqlmoat-{name}"), "--crate-type", "cdylib"])
        .args(["--profile", profile, "--target", GUEST_TARGET])
        .args(["--", &format!("-Clink-arg=-zstack-size={GUEST_STACK_BYTES}")])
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

//! Gets DuckDB's own build of its library for the target, and checks it against `checksums.txt`.
//!
//! Its makers publish it on npm. Building it from source would take hours on a small machine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha512};

/// `src/api.rs` declares the C interface of exactly this release.
const RELEASE: &str = "2.0.0-r.1";

/// Names the package's file, for a build that has no npm or no network.
const ARCHIVE_VARIABLE: &str = "DUCKDB_NPM_ARCHIVE";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=checksums.txt");
    println!("cargo::rerun-if-env-changed={ARCHIVE_VARIABLE}");
    let platform = platform()?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let checksum = include_str!("checksums.txt")
        .lines()
        .find_map(|line| line.strip_prefix(&format!("{platform} sha512-")))
        .with_context(|| format!("DuckDB publishes no library for {platform}"))?;
    let package = format!("@duckdb/node-bindings-{platform}@{RELEASE}");
    let archive = match env::var_os(ARCHIVE_VARIABLE) {
        Some(given) => given.into(),
        None => fetch(&package, &out_dir).with_context(|| {
            format!("install npm, or run `npm pack {package}` elsewhere and name its file in {ARCHIVE_VARIABLE}")
        })?,
    };
    let bytes = fs::read(&archive).with_context(|| archive.display().to_string())?;
    ensure!(BASE64_STANDARD.encode(Sha512::digest(&bytes)) == checksum, "{} is not {package}", archive.display());
    fs::write(out_dir.join("duckdb.tgz"), bytes)?;
    println!("cargo::rustc-env=DUCKDB_BUILD={RELEASE}-{platform}");
    Ok(())
}

/// The target, as npm names it.
fn platform() -> Result<String> {
    let system = env::var("CARGO_CFG_TARGET_OS")?.replace("macos", "darwin").replace("windows", "win32");
    let processor = env::var("CARGO_CFG_TARGET_ARCH")?.replace("x86_64", "x64").replace("aarch64", "arm64");
    let libc = if env::var("CARGO_CFG_TARGET_ENV")? == "musl" { "-musl" } else { "" };
    Ok(format!("{system}-{processor}{libc}"))
}

fn fetch(package: &str, out_dir: &Path) -> Result<PathBuf> {
    let output = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" })
        .args(["pack", "--loglevel=error", "--prefer-offline", "--ignore-scripts", package])
        .current_dir(out_dir)
        .output()
        .context("npm cannot be run")?;
    ensure!(output.status.success(), "npm failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(out_dir.join(String::from_utf8(output.stdout)?.trim()))
}

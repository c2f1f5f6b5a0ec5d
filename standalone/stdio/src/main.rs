//! The entry point of `sqlmoat-standalone.wasm`.

#[cfg(target_family = "wasm")]
mod serve;

fn main() -> std::process::ExitCode {
    #[cfg(target_family = "wasm")]
    return serve::run();
    #[cfg(not(target_family = "wasm"))]
    panic!("this is a part of a component; see standalone/build");
}

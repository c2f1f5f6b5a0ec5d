//! The WASI that Rust's standard library makes the guest import.
//!
//! None of it is implemented but a seed for hash tables and an empty environment. The rest traps,
//! so this binary holds no code that could hand the guest a file, a socket or a stream.

use std::hash::{BuildHasher, RandomState};

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, ResourceType};
use wasmtime::{Result, bail};

pub fn link_inert<T: 'static>(linker: &mut Linker<T>, component: &Component) -> Result<()> {
    let engine = component.engine();
    let seed = || RandomState::new().hash_one(());
    for (interface, import) in component.component_type().imports(engine).filter(|(name, _)| name.starts_with("wasi:"))
    {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(interface)?;
        for (name, item) in items.exports(engine) {
            match (name, item.ty) {
                ("insecure-seed", _) => instance.func_wrap(name, move |_, ()| Ok(((seed(), seed()),)))?,
                ("get-environment", _) => instance.func_wrap(name, |_, ()| Ok((Vec::<(String, String)>::new(),)))?,
                (_, ComponentItem::ComponentFunc(_)) => {
                    instance.func_new(name, |_, _, _, _| bail!("the guest has no WASI"))?
                }
                (_, ComponentItem::Resource(_)) => {
                    instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

//! `sqlmoat-compose PARTS OUT`, from the repository's root: joins the parts, and writes the guest's WIT package too.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, NodeId};
use wit_component::{ComponentEncoder, StringEncoding, dummy_module, embed_component_metadata};
use wit_parser::{ManglingAndAbi, PackageId, Resolve};

fn main() -> Result<()> {
    let [parts, out] =
        [1, 2].map(|place| std::env::args_os().nth(place).map(PathBuf::from).context("give PARTS and OUT"));
    let (parts, out, mut wit) = (parts?, out?, Resolve::default());
    let core = wit.push_dir("wit")?.0;
    let version = wit.packages[core].name.version.clone().context("the WIT package has no version")?;
    fs::write(out.join(format!("sqlmoat-wit-{version}.wasm")), wit_component::encode(&wit, core)?)?;

    let standalone = wit.push_dir("standalone/wit")?.0;
    let mut components = vec![vocabulary(&wit, standalone)?];
    for name in ["provider", "guest", "stdio"] {
        components.push(fs::read(parts.join(format!("sqlmoat_{name}.wasm")))?);
    }
    fs::write(out.join("sqlmoat-guest.wasm"), &components[2])?;
    Ok(fs::write(out.join("sqlmoat-standalone.wasm"), chain(components)?)?)
}

fn vocabulary(wit: &Resolve, package: PackageId) -> Result<Vec<u8>> {
    let world = wit.select_world(&[package], Some("vocabulary"))?;
    let mut module = dummy_module(wit, world, ManglingAndAbi::Standard32);
    embed_component_metadata(&mut module, wit, world, StringEncoding::UTF8)?;
    ComponentEncoder::default().module(&module)?.encode()
}

/// Each component imports from those before it. The last one's exports are the whole's.
fn chain(components: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let (mut graph, mut offered, mut last) = (CompositionGraph::new(), Vec::<(String, NodeId)>::new(), 0);
    for (place, bytes) in components.into_iter().enumerate() {
        let package = Package::from_bytes(&format!("part:p{place}"), None, bytes, graph.types_mut())?;
        let world = graph.types()[package.ty()].clone();
        let package = graph.register_package(package)?;
        let instance = graph.instantiate(package);
        for (name, export) in offered.iter().filter(|(name, _)| world.imports.contains_key(name)) {
            graph.set_instantiation_argument(instance, name, *export)?;
        }
        last = offered.len();
        for name in world.exports.keys() {
            offered.push((name.clone(), graph.alias_instance_export(instance, name)?));
        }
    }
    for (name, export) in &offered[last..] {
        graph.export(*export, name)?;
    }
    Ok(graph.encode(EncodeOptions::default())?)
}

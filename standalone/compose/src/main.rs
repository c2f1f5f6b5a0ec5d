//! `sqlmoat-compose PARTS OUT`, from the repository's root: joins the parts into the three components,
//! and writes the guest and its WIT package too.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, NodeId};
use wasm_encoder::{ComponentSection, CustomSection};
use wit_component::{ComponentEncoder, StringEncoding, dummy_module, embed_component_metadata};
use wit_parser::{ManglingAndAbi, PackageId, PackageMetadata, Resolve};

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let (parts, out) = arguments.next().zip(arguments.next()).context("give PARTS and OUT")?;
    let part = |name: &str| {
        let path = parts.join(format!("sqlmoat_{name}.wasm"));
        fs::read(&path).with_context(|| path.display().to_string())
    };
    let write = |name: &str, bytes: &[u8]| fs::write(out.join(format!("sqlmoat-{name}.wasm")), bytes);

    let mut wit = Resolve::default();
    let core = wit.push_dir("wit")?.0;
    let version = wit.packages[core].name.version.clone().context("the WIT package has no version")?;
    write(&format!("wit-{version}"), &wit_component::encode(&wit, core)?)?;

    let standalone = wit.push_dir("standalone/wit")?.0;
    let vocabulary = vocabulary(&wit, standalone)?;
    let provider = part("provider")?;
    let guest = part("guest")?;
    let with_entry_point = |name| chain(vec![vocabulary.clone(), provider.clone(), guest.clone(), part(name)?]);
    write("guest", &guest)?;
    write("standalone", &with_entry_point("stdio")?)?;
    write("http", &with_entry_point("http")?)?;

    let mut tools = with_entry_point("tools")?;
    let tools_package = wit.push_dir("standalone/tools/wit")?.0;
    add_docs(&mut tools, &wit, tools_package)?;
    Ok(write("tools", &tools)?)
}

/// Adds the package's comments, from which a host such as Wassette takes each tool's description.
fn add_docs(component: &mut Vec<u8>, wit: &Resolve, package: PackageId) -> Result<()> {
    let docs = PackageMetadata::extract(wit, package).encode()?;
    CustomSection { name: PackageMetadata::SECTION_NAME.into(), data: docs.into() }.append_to_component(component);
    Ok(())
}

fn vocabulary(wit: &Resolve, package: PackageId) -> Result<Vec<u8>> {
    let world = wit.select_world(&[package], Some("vocabulary"))?;
    let mut module = dummy_module(wit, world, ManglingAndAbi::Standard32);
    embed_component_metadata(&mut module, wit, world, StringEncoding::UTF8)?;
    ComponentEncoder::default().module(&module)?.encode()
}

/// Each component imports from those before it. The last one's exports are the whole's.
fn chain(components: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let mut graph = CompositionGraph::new();
    let mut offered = Vec::<(String, NodeId)>::new();
    let mut last = 0;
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

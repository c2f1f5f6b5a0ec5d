//! The models, sources and tests of dbt's `manifest.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Join, Model, TablePlace, is_personal_mark, marks_as_personal, texts};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    resource_type: String,
    schema: Option<String>,
    /// The table's name, for a model and for a source.
    alias: Option<String>,
    identifier: Option<String>,
    description: Option<String>,
    meta: Value,
    config: Value,
    columns: BTreeMap<String, Column>,
    primary_key: Vec<String>,
    depends_on: Dependencies,
    test_metadata: Option<Test>,
    column_name: Option<String>,
    attached_node: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Column {
    description: Option<String>,
    meta: Value,
    tags: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Dependencies {
    pub(super) nodes: Vec<String>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    #[serde(default)]
    kwargs: Value,
}

/// By dbt's id for each.
pub(super) fn read(nodes: &BTreeMap<String, Node>) -> BTreeMap<String, Model> {
    let mut models: BTreeMap<_, _> = nodes.iter().filter_map(|(id, node)| Some((id.clone(), model(node)?))).collect();
    for test in nodes.values() {
        add_test(test, &mut models);
    }
    models
}

fn model(node: &Node) -> Option<Model> {
    let has_table = ["model", "seed", "snapshot", "source"].contains(&node.resource_type.as_str());
    if !has_table || node.config["materialized"] == "ephemeral" {
        return None;
    }
    let mut model = Model {
        place: TablePlace { schema: node.schema.clone(), name: node.alias.clone().or(node.identifier.clone())? },
        description: node.description.clone().unwrap_or_default(),
        synonyms: texts(&node.meta["synonyms"]),
        primary_key: node.primary_key.clone(),
        ..Model::default()
    };
    for (name, column) in &node.columns {
        let field = model.field(name);
        field.description = column.description.clone().unwrap_or_default();
        field.synonyms = texts(&column.meta["synonyms"]);
        field.is_personal =
            marks_as_personal(&column.meta) || texts(&column.tags).iter().any(|tag| is_personal_mark(tag));
    }
    Some(model)
}

fn add_test(node: &Node, models: &mut BTreeMap<String, Model>) -> Option<()> {
    let test = node.test_metadata.as_ref()?;
    let column = node.column_name.as_ref()?;
    // A test of a source is attached to nothing. It depends on what it refers to first, and on its own table last.
    let tested = node.attached_node.as_ref().or(node.depends_on.nodes.last())?;
    match test.name.as_str() {
        // With a condition, the test says nothing of the other rows.
        "accepted_values" if node.config["where"].is_null() => {
            let written = |value: &Value| {
                value.as_str().map_or(value.to_string(), |text| format!("'{}'", text.replace('\'', "''")))
            };
            models.get_mut(tested)?.field(column).values =
                test.kwargs["values"].as_array()?.iter().map(written).collect();
        }
        "relationships" => {
            let other = node.depends_on.nodes.iter().find(|other| *other != tested).unwrap_or(tested);
            let target = models.get(other)?.place.clone();
            let field = test.kwargs["field"].as_str()?;
            models.get_mut(tested)?.joins.push(Join {
                columns: vec![column.clone()],
                target,
                target_columns: vec![field.into()],
            });
        }
        _ => {}
    }
    Some(())
}

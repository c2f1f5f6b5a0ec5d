//! What a dbt manifest or an Apache Ossie file says of the tables: descriptions, joins, values, synonyms and metrics.

mod dbt;
mod dbt_metrics;
mod ossie;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use sqlmoat_contract::types::{Column, ForeignKey, Metric, Protection, Scope, Table, TableName};
use sqlmoat_sql::{is_in, mentions};

/// The tags and the keys of metadata by which people mark a column as personal.
const PERSONAL_MARKS: &str =
    "contains_pii contains_phi has_pii is_pii is_sensitive personal personal_data phi pii* sensitive";

/// What is known of one table.
#[derive(Default)]
pub struct Model {
    place: TablePlace,
    description: String,
    synonyms: Vec<String>,
    /// By name in lower case.
    columns: BTreeMap<String, Field>,
    primary_key: Vec<String>,
    joins: Vec<Join>,
    metrics: Vec<Metric>,
}

#[derive(Clone, Default, PartialEq)]
struct TablePlace {
    schema: Option<String>,
    name: String,
}

#[derive(Default)]
struct Field {
    description: String,
    synonyms: Vec<String>,
    /// Each as SQL writes it.
    values: Vec<String>,
    is_personal: bool,
}

struct Join {
    columns: Vec<String>,
    target: TablePlace,
    target_columns: Vec<String>,
}

/// By the table's name in lower case.
#[derive(Default)]
pub struct Models(HashMap<String, Vec<Model>>);

/// Either kind of file.
#[derive(Deserialize)]
struct File {
    nodes: Option<BTreeMap<String, dbt::Node>>,
    #[serde(default)]
    sources: BTreeMap<String, dbt::Node>,
    #[serde(default)]
    semantic_models: BTreeMap<String, dbt_metrics::SemanticModel>,
    #[serde(default)]
    metrics: BTreeMap<String, dbt_metrics::Definition>,
    semantic_model: Option<Vec<ossie::SemanticModel>>,
}

impl Models {
    /// Reads either kind of file. One that does not end in `.json` is YAML.
    pub fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
        let text = text.trim_start_matches('\u{feff}');
        let file: File = if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
            serde_json::from_str(text).map_err(|error| error.to_string())?
        } else {
            serde_saphyr::from_str(text).map_err(|error| error.to_string())?
        };
        let models = match (file.nodes, file.semantic_model) {
            (Some(mut nodes), _) => {
                nodes.extend(file.sources);
                let mut models = dbt::read(&nodes);
                dbt_metrics::add(&file.semantic_models, &file.metrics, &mut models);
                models.into_values().collect()
            }
            (None, Some(semantic_models)) => ossie::read(&semantic_models),
            (None, None) => {
                return Err("it is neither dbt's manifest.json nor an Ossie file with a semantic_model".into());
            }
        };
        for model in models {
            self.0.entry(model.place.name.to_lowercase()).or_default().push(model);
        }
        Ok(())
    }

    /// How many tables are described.
    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// `current` is where a name with no schema is. On an engine with no schemas, the name alone must be unique.
    pub fn of(&self, table: &TableName, current: &Scope) -> Vec<&Model> {
        let named = self.0.get(&table.name.to_lowercase()).map_or(&[][..], Vec::as_slice);
        let fits = |model: &&Model| match (table.scope.or(current).schema, &model.place.schema) {
            (Some(own), Some(schema)) => own.eq_ignore_ascii_case(schema),
            (Some(_), None) => true,
            (None, _) => named.iter().all(|other| {
                other.place.schema.is_none() || model.place.schema.is_none() || other.place.schema == model.place.schema
            }),
        };
        named.iter().filter(fits).collect()
    }
}

impl Model {
    /// Whether the model marks this column as personal.
    pub fn is_personal(&self, column: &str) -> bool {
        self.columns.get(&column.to_lowercase()).is_some_and(|field| field.is_personal)
    }

    /// Whether it marks any.
    pub fn has_personal_column(&self) -> bool {
        self.columns.values().any(|field| field.is_personal)
    }

    /// A protected column gets no values, and a metric that needs a blocked one is left out.
    pub fn annotate(&self, table: &mut Table, current: &Scope, shows_values: bool) {
        table.comment = comment(table.comment.take(), &self.description, &self.synonyms, &[]);
        for column in &mut table.columns {
            let Some(field) = self.columns.get(&column.name.to_lowercase()) else { continue };
            let values = if shows_values && column.protection.is_none() { &field.values[..] } else { &[] };
            column.comment = comment(column.comment.take(), &field.description, &field.synonyms, values);
        }
        if table.primary_key.is_empty() {
            table.primary_key = as_spelt(&self.primary_key, &table.columns).unwrap_or_default();
        }
        for join in &self.joins {
            let Some(columns) = as_spelt(&join.columns, &table.columns) else { continue };
            if table.foreign_keys.iter().all(|key| key.columns != columns) {
                let target = join.target.as_listed(table, self, current);
                table.foreign_keys.push(ForeignKey { columns, target, target_columns: join.target_columns.clone() });
            }
        }
        let blocked: Vec<_> =
            table.columns.iter().filter(|column| column.protection == Some(Protection::Blocked)).collect();
        let can_run = |metric: &&Metric| {
            !blocked.iter().any(|column| metric.sql.as_ref().is_some_and(|sql| mentions(sql, &column.name)))
        };
        table.metrics.extend(self.metrics.iter().filter(can_run).cloned());
    }

    fn field(&mut self, column: &str) -> &mut Field {
        self.columns.entry(column.trim_matches(['"', '`']).to_lowercase()).or_default()
    }
}

impl TablePlace {
    /// Its name as a listing has it, which leaves out the current schema. `table` is that of the model `beside`.
    fn as_listed(&self, table: &Table, beside: &Model, current: &Scope) -> TableName {
        let is_elsewhere =
            |schema: &String| current.schema.as_ref().is_some_and(|own| !own.eq_ignore_ascii_case(schema));
        let scope = if self.schema == beside.place.schema {
            table.entry.name.scope.clone()
        } else {
            Scope { catalog: None, schema: self.schema.clone().filter(is_elsewhere) }
        };
        TableName { scope, name: self.name.clone() }
    }
}

/// The names as the table spells them. None if it lacks one.
fn as_spelt(names: &[String], columns: &[Column]) -> Option<Vec<String>> {
    let find =
        |name: &String| columns.iter().find(|column| column.name.eq_ignore_ascii_case(name.trim_matches(['"', '`'])));
    names.iter().map(|name| Some(find(name)?.name.clone())).collect()
}

/// The description takes the place of the database's own comment.
fn comment(own: Option<String>, description: &str, synonyms: &[String], values: &[String]) -> Option<String> {
    let mut parts = Vec::from_iter(if description.trim().is_empty() { own } else { Some(description.trim().into()) });
    for (label, list) in [("Values", values), ("Also called", synonyms)] {
        if !list.is_empty() {
            for part in parts.iter_mut().filter(|part| !part.ends_with(['.', '!', '?'])) {
                part.push('.');
            }
            parts.push(format!("{label}: {}.", list.join(", ")));
        }
    }
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// The strings of a list, or the one string.
fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(|item| item.as_str().map(String::from)).collect()
}

fn is_personal_mark(word: &str) -> bool {
    is_in(PERSONAL_MARKS, &word.to_lowercase().replace(['-', ' '], "_"))
}

/// As in `{"contains_pii": true}` or `{"classification": "pii"}`.
fn marks_as_personal(metadata: &Value) -> bool {
    let is_no = |value: &Value| {
        value.is_null()
            || *value == false
            || value.as_str().is_some_and(|text| is_in("false no none", &text.to_lowercase()))
    };
    let mut entries = metadata.as_object().into_iter().flatten();
    entries.any(|(key, value)| {
        (is_personal_mark(key) && !is_no(value))
            || (key != "synonyms" && texts(value).iter().any(|text| is_personal_mark(text)))
    })
}

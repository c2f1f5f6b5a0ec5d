//! The semantic models of Apache Ossie, which was called Open Semantic Interchange.

use serde::Deserialize;
use serde_json::Value;
use sqlmoat_contract::types::Metric;
use sqlmoat_sql::mentions;

use super::{Join, Model, TablePlace, marks_as_personal, texts};

/// Their expressions are not SQL.
const OTHER_LANGUAGES: [&str; 3] = ["MAQL", "MDX", "TABLEAU"];

#[derive(Deserialize)]
pub(super) struct SemanticModel {
    datasets: Vec<Dataset>,
    #[serde(default)]
    relationships: Vec<Relationship>,
    #[serde(default)]
    metrics: Vec<Element>,
}

#[derive(Deserialize)]
struct Dataset {
    name: String,
    /// A table's name, or a query.
    source: String,
    description: Option<String>,
    #[serde(default)]
    ai_context: Value,
    #[serde(default)]
    primary_key: Vec<String>,
    #[serde(default)]
    fields: Vec<Element>,
}

/// A field or a metric.
#[derive(Deserialize)]
struct Element {
    name: String,
    expression: Expression,
    description: Option<String>,
    #[serde(default)]
    ai_context: Value,
    #[serde(default)]
    custom_extensions: Vec<Value>,
}

#[derive(Deserialize)]
struct Expression {
    dialects: Vec<Spelling>,
}

#[derive(Deserialize)]
struct Spelling {
    dialect: String,
    expression: String,
}

#[derive(Deserialize)]
struct Relationship {
    from: String,
    to: String,
    from_columns: Vec<String>,
    to_columns: Vec<String>,
}

pub(super) fn read(semantic_models: &[SemanticModel]) -> Vec<Model> {
    let mut models = Vec::new();
    for semantic in semantic_models {
        models.extend(semantic.datasets.iter().filter_map(|dataset| model(dataset, semantic)));
    }
    models
}

fn model(dataset: &Dataset, semantic: &SemanticModel) -> Option<Model> {
    let mut model = Model {
        place: dataset.place()?,
        description: described(&dataset.description, &dataset.ai_context),
        synonyms: texts(&dataset.ai_context["synonyms"]),
        primary_key: dataset.columns(&dataset.primary_key),
        ..Model::default()
    };
    for element in &dataset.fields {
        let Some(sql) = element.sql() else { continue };
        if !is_name(sql) {
            model.metrics.push(element.as_metric(Some(sql.into())));
            continue;
        }
        let field = model.field(sql);
        field.description = described(&element.description, &element.ai_context);
        field.synonyms = texts(&element.ai_context["synonyms"]);
        if !sql.eq_ignore_ascii_case(&element.name) {
            field.synonyms.push(element.name.clone());
        }
        // An extension's data is JSON in a string.
        let mut extensions =
            element.custom_extensions.iter().filter_map(|own| serde_json::from_str(own["data"].as_str()?).ok());
        field.is_personal = marks_as_personal(&element.ai_context) || extensions.any(|data| marks_as_personal(&data));
    }
    for join in semantic.relationships.iter().filter(|join| join.from == dataset.name) {
        let Some(other) = semantic.datasets.iter().find(|other| other.name == join.to) else { continue };
        let columns = dataset.columns(&join.from_columns);
        let target_columns = other.columns(&join.to_columns);
        model.joins.extend(other.place().map(|target| Join { columns, target, target_columns }));
    }
    for metric in &semantic.metrics {
        let sql = metric.sql().unwrap_or_default();
        let named: Vec<_> = semantic
            .datasets
            .iter()
            .filter(|own| mentions(sql, &own.name) && sql.contains(&format!("{}.", own.name)))
            .collect();
        let has_a_field =
            || semantic.datasets.len() == 1 || dataset.fields.iter().any(|field| mentions(sql, &field.name));
        if named.iter().any(|own| own.name == dataset.name) || (named.is_empty() && has_a_field()) {
            model.metrics.push(metric.as_metric(metric.sql().map(|sql| in_terms_of_tables(sql, &named))));
        }
    }
    Some(model)
}

/// Puts each table's name for its dataset's, and each field's SQL for its name.
fn in_terms_of_tables(sql: &str, datasets: &[&Dataset]) -> String {
    let dotted = regex_lite::Regex::new(r"'[^']*'|(\w+)\.(\w+)").expect("it is valid");
    let replacement = |found: &regex_lite::Captures<'_>| {
        let dataset = datasets.iter().find(|dataset| found.get(1).is_some_and(|name| name.as_str() == dataset.name))?;
        let field = dataset.fields.iter().find(|field| field.name == found[2]);
        let own = field.and_then(Element::sql).unwrap_or(&found[2]);
        Some(if is_name(own) { format!("{}.{own}", dataset.place()?.name) } else { format!("({own})") })
    };
    dotted
        .replace_all(sql, |found: &regex_lite::Captures<'_>| replacement(found).unwrap_or_else(|| found[0].into()))
        .into()
}

fn is_name(sql: &str) -> bool {
    let is_quoted = sql.len() > 2 && sql.starts_with('"') && sql.ends_with('"') && sql.matches('"').count() == 2;
    is_quoted || sql.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// Context for an AI is a text, or has one as its instructions.
fn described(description: &Option<String>, context: &Value) -> String {
    let parts = [description.as_deref(), context.as_str(), context["instructions"].as_str()];
    parts.into_iter().flatten().map(str::trim).collect::<Vec<_>>().join(" ")
}

impl Dataset {
    /// None for a query.
    fn place(&self) -> Option<TablePlace> {
        let mut parts = self.source.trim().rsplit('.');
        let unquoted = |part: &str| part.trim_matches(['"', '`']).to_owned();
        let name = unquoted(parts.next()?);
        let schema = parts.next().map(unquoted);
        (!mentions(&self.source, "select")).then_some(TablePlace { schema, name })
    }

    /// The columns that these fields or columns are.
    fn columns(&self, names: &[String]) -> Vec<String> {
        let of_field = |name: &String| self.fields.iter().find(|field| field.name == *name)?.sql();
        names.iter().map(|name| of_field(name).unwrap_or(name).to_owned()).collect()
    }
}

impl Element {
    /// The standard's SQL if there is any, and otherwise some other.
    fn sql(&self) -> Option<&str> {
        let spellings = self.expression.dialects.iter().filter(|own| !OTHER_LANGUAGES.contains(&own.dialect.as_str()));
        Some(spellings.min_by_key(|own| own.dialect != "ANSI_SQL")?.expression.trim())
    }

    fn as_metric(&self, sql: Option<String>) -> Metric {
        let description = Some(described(&self.description, &self.ai_context)).filter(|text| !text.is_empty());
        Metric { name: self.name.clone(), synonyms: texts(&self.ai_context["synonyms"]), sql, description }
    }
}

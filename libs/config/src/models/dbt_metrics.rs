//! The semantic models and metrics of dbt's `manifest.json`.
//!
//! A metric gets SQL only if one aggregate expression on one table gives exactly its value.

use std::collections::BTreeMap;

use regex_lite::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use sqlmoat_contract::types::Metric;

use super::dbt::Dependencies;
use super::{Join, Model, texts};

/// How many metrics deep one may be defined.
const MAX_DEPTH: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SemanticModel {
    name: String,
    depends_on: Dependencies,
    entities: Vec<Value>,
    dimensions: Vec<Value>,
    measures: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    name: String,
    label: Option<String>,
    description: Option<String>,
    #[serde(rename = "type")]
    sort: String,
    type_params: Value,
    filter: Value,
    config: Value,
}

struct Semantics<'a> {
    models: Vec<&'a SemanticModel>,
    metrics: Vec<&'a Definition>,
    /// Finds `{{ Dimension('order__status') }}` in a filter.
    reference: Regex,
    word: Regex,
}

/// `models` are by dbt's id for each.
pub(super) fn add(
    semantic_models: &BTreeMap<String, SemanticModel>,
    metrics: &BTreeMap<String, Definition>,
    models: &mut BTreeMap<String, Model>,
) {
    let pattern = |text: &str| Regex::new(text).expect("it is valid");
    let semantics = Semantics {
        models: semantic_models.values().collect(),
        metrics: metrics.values().collect(),
        reference: pattern(r#"\{\{\s*(?:Dimension|Entity)\(\s*['"](\w+)['"]\s*\)\s*\}\}"#),
        word: pattern(r"'[^']*'|\w+"),
    };
    for semantic in &semantics.models {
        for entity in semantic.entities.iter().filter(|entity| entity["type"] == "foreign") {
            semantics.add_join(semantic, entity, models);
        }
    }
    for definition in &semantics.metrics {
        let Some(home) = semantics.home(definition, MAX_DEPTH) else { continue };
        let Some(model) = home.depends_on.nodes.first().and_then(|id| models.get_mut(id)) else { continue };
        let is_other_name = |label: &String| !label.replace(' ', "_").eq_ignore_ascii_case(&definition.name);
        let label = definition.label.clone().filter(is_other_name);
        model.metrics.push(Metric {
            name: definition.name.clone(),
            synonyms: label.into_iter().chain(texts(&definition.config["meta"]["synonyms"])).collect(),
            sql: semantics.sql(definition, home, &[], MAX_DEPTH),
            description: definition.description.clone().filter(|text| !text.is_empty()),
        });
    }
}

/// An entity's, a dimension's or a measure's SQL, which is its name unless it says otherwise.
fn expression(element: &Value) -> Option<String> {
    match &element["expr"] {
        Value::Null => element["name"].as_str().map(String::from),
        Value::String(sql) => Some(sql.trim().into()),
        constant => Some(constant.to_string()),
    }
}

impl<'a> Semantics<'a> {
    fn add_join(&self, semantic: &SemanticModel, entity: &Value, models: &mut BTreeMap<String, Model>) -> Option<()> {
        let is_key = |own: &&Value| own["name"] == entity["name"] && own["type"] != "foreign";
        let (owner, key) = self.models.iter().find_map(|other| Some((other, other.entities.iter().find(is_key)?)))?;
        let target = models.get(owner.depends_on.nodes.first()?)?.place.clone();
        let join = Join { columns: vec![expression(entity)?], target, target_columns: vec![expression(key)?] };
        models.get_mut(semantic.depends_on.nodes.first()?)?.joins.push(join);
        Some(())
    }

    fn metric(&self, input: &Value) -> Option<&'a Definition> {
        self.metrics.iter().copied().find(|metric| input["name"] == metric.name.as_str())
    }

    /// The semantic model of a metric's first measure.
    fn home(&self, metric: &Definition, depth: usize) -> Option<&'a SemanticModel> {
        let params = &metric.type_params;
        let measure =
            [&params["measure"], &params["input_measures"][0]].into_iter().find(|measure| measure.is_object());
        let is_home = |model: &&SemanticModel| {
            params["metric_aggregation_params"]["semantic_model"] == model.name.as_str()
                || model.measures.iter().any(|own| measure.is_some_and(|measure| own["name"] == measure["name"]))
        };
        self.models.iter().copied().find(is_home).or_else(|| {
            let inputs = [&params["numerator"], &params["metrics"][0], &params["cumulative_type_params"]["metric"]];
            self.home(inputs.into_iter().find_map(|input| self.metric(input))?, depth.checked_sub(1)?)
        })
    }

    /// `filters` are those of the metrics that are made from this one.
    fn sql(&self, metric: &Definition, home: &SemanticModel, filters: &[&Value], depth: usize) -> Option<String> {
        let params = &metric.type_params;
        let filters = [filters, &[&metric.filter]].concat();
        let input = |input: &Value| {
            let is_shifted = !input["offset_window"].is_null() || !input["offset_to_grain"].is_null();
            if is_shifted {
                return None;
            }
            let filters = [&filters[..], &[&input["filter"]]].concat();
            self.sql(self.metric(input)?, home, &filters, depth.checked_sub(1)?)
        };
        match metric.sort.as_str() {
            "simple" => self.simple(metric, home, &filters),
            "ratio" => Some(format!(
                "1.0 * ({}) / nullif({}, 0)",
                input(&params["numerator"])?,
                input(&params["denominator"])?
            )),
            "derived" => {
                let mut inputs = BTreeMap::new();
                for own in params["metrics"].as_array()? {
                    inputs.insert(own["alias"].as_str().or(own["name"].as_str())?, format!("({})", input(own)?));
                }
                let put = |word: &Captures<'_>| inputs.get(&word[0]).cloned().unwrap_or_else(|| word[0].into());
                Some(self.word.replace_all(params["expr"].as_str()?.trim(), put).into())
            }
            _ => None,
        }
    }

    fn simple(&self, metric: &Definition, home: &SemanticModel, filters: &[&Value]) -> Option<String> {
        let params = &metric.type_params;
        let asked = &metric.type_params["measure"];
        // Newer projects have no measures, and say in the metric how to aggregate.
        let inline = &params["metric_aggregation_params"];
        let (measure, mut value) = match inline["semantic_model"].as_str() {
            Some(model) if model != home.name => return None,
            Some(_) => (inline, expression(inline).or(expression(params)).unwrap_or(metric.name.clone())),
            None => {
                let measure = home.measures.iter().find(|own| own["name"] == asked["name"])?;
                (measure, expression(measure)?)
            }
        };
        if !measure["non_additive_dimension"].is_null() {
            return None;
        }
        let mut conditions = Vec::new();
        for filter in filters.iter().copied().chain([&asked["filter"]]) {
            for condition in filter["where_filters"].as_array().into_iter().flatten() {
                conditions.push(self.condition(condition["where_sql_template"].as_str()?, home)?);
            }
        }
        if !conditions.is_empty() {
            let all =
                if let [only] = &conditions[..] { only.clone() } else { format!("({})", conditions.join(") AND (")) };
            value = format!("CASE WHEN {all} THEN {value} END");
        }
        let total = match measure["agg"].as_str()?.to_lowercase().as_str() {
            function @ ("count" | "max" | "median" | "min" | "sum") => format!("{function}({value})"),
            "average" => format!("avg({value})"),
            "count_distinct" => format!("count(DISTINCT {value})"),
            "sum_boolean" => format!("sum(CASE WHEN {value} THEN 1 ELSE 0 END)"),
            _ => return None,
        };
        let filling =
            [&asked["fill_nulls_with"], &params["fill_nulls_with"]].into_iter().find(|value| value.is_number());
        Some(filling.map_or(total.clone(), |number| format!("coalesce({total}, {number})")))
    }

    /// None if it needs another table, or anything but a dimension or an entity.
    fn condition(&self, template: &str, home: &SemanticModel) -> Option<String> {
        let own_sql = |found: &Captures<'_>| {
            let (entity, name) = found[1].rsplit_once("__").unwrap_or(("", &found[1]));
            let is_own =
                entity.is_empty() || home.entities.iter().any(|own| own["name"] == entity && own["type"] != "foreign");
            let element = home.dimensions.iter().chain(&home.entities).find(|own| is_own && own["name"] == name);
            // A time stands for the start of its day, or of a longer period, which is not the column as it is.
            match element.filter(|element| element["type"] != "time").and_then(expression) {
                Some(sql) if sql.contains(' ') => format!("({sql})"),
                Some(sql) => sql,
                None => found[0].to_owned(),
            }
        };
        let condition = self.reference.replace_all(template.trim(), own_sql);
        (!condition.contains("{{")).then(|| condition.into())
    }
}

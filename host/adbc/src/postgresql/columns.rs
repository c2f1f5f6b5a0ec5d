//! A result's columns. The driver flattens arrays, misreads infinity and gives many types as raw bytes,
//! so all but the simplest are asked for as the server's own text.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use sqlmoat_contract::Result;

use sqlmoat_typed::{self as typed, Shape};

/// Each column's name, and its shape if it comes as text.
pub(super) struct Columns(Vec<(String, Option<Shape>)>);

pub(super) fn type_of(field: &Field) -> &str {
    field.metadata().get("POSTGRESQL:type").map_or("", |name| name)
}

impl Columns {
    pub(super) fn of(schema: &Schema) -> Self {
        let column = |field: &Field| {
            let is_simple =
                ["bool", "bpchar", "bytea", "float4", "float8", "int2", "int4", "int8", "name", "text", "varchar"];
            let shape = match (type_of(field), field.data_type()) {
                (name, _) if is_simple.contains(&name) => None,
                (name, DataType::List(_)) if name.starts_with('_') => Some(Shape::List(shape(&name[1..]).into())),
                (name, _) => Some(shape(name)),
            };
            (field.name().clone(), shape)
        };
        Self(schema.fields().iter().map(|field| column(field)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn need_text(&self) -> bool {
        self.0.iter().any(|(_, shape)| shape.is_some())
    }

    /// Names that are all different, as the result's own may not be.
    pub(super) fn aliases(&self) -> String {
        (0..self.0.len()).map(|index| format!("c{index}")).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn selected(&self) -> String {
        let select = |(index, (_, shape)): (usize, &(String, Option<Shape>))| match shape {
            None => format!("c{index}"),
            Some(Shape::List(_)) => format!("pg_catalog.to_json(c{index})::text"),
            // A cast is not always the usual text: it gives an address a mask.
            Some(Shape::Named(_)) => {
                format!("CASE pg_catalog.num_nulls(c{index}) WHEN 0 THEN pg_catalog.concat(c{index}) END")
            }
            Some(_) => format!("c{index}::text"),
        };
        self.0.iter().enumerate().map(select).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.0.iter().zip(batch.columns()).map(|((name, shape), array)| {
            match (shape, array.as_string_opt::<i32>()) {
                (Some(Shape::List(item)), Some(texts)) => {
                    let depth = |json: &str| json.bytes().take_while(|byte| *byte == b'[').count();
                    let mut depths = texts.iter().flatten().filter(|json| *json != "[]").map(depth);
                    let first = depths.next().unwrap_or(1);
                    if depths.any(|depth| depth != first) {
                        return Ok(typed::named(name, array.clone(), "JSON"));
                    }
                    let cells: Vec<_> = texts.iter().map(|json| json.unwrap_or("null").as_bytes()).collect();
                    typed::from_json(
                        name,
                        &cells,
                        &(0..first).fold(item.as_ref().clone(), |item, _| Shape::List(item.into())),
                    )
                }
                (Some(shape), Some(texts)) => Ok(typed::from_text(name, texts.clone(), shape)),
                _ => Ok(typed::column(name, array.clone())),
            }
        });
        typed::batch(columns.collect::<Result<_>>()?, batch.num_rows())
    }
}

fn shape(type_name: &str) -> Shape {
    Shape::Plain(match type_name {
        "bool" => DataType::Boolean,
        "int2" => DataType::Int16,
        "int4" => DataType::Int32,
        "int8" => DataType::Int64,
        "float4" => DataType::Float32,
        "float8" => DataType::Float64,
        "date" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "timestamptz" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        "numeric" => return Shape::Numeric,
        name if name.starts_with("unnamed<") => return Shape::Named("TEXT".into()),
        name => return Shape::Named(name.to_uppercase()),
    })
}

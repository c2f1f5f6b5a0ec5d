//! One schema for files that have their own: columns matched by name, then the Hive partitions.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::type_coercion::binary::type_union_resolution;
use indexmap::IndexMap;
use sqlmoat_contract::Result;

use crate::catalog::Location;
use crate::error::{from_engine, in_file};
use crate::text;

pub(super) struct Merged {
    pub(super) columns: SchemaRef,
    /// Each partition column, with its value for each file.
    partitions: Vec<(FieldRef, ArrayRef)>,
}

impl Merged {
    pub(super) fn of(location: &Location, schemas: &[SchemaRef]) -> Result<Self> {
        let names = |schema: &Schema| schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>();
        let first = names(&schemas[0]);
        let mut fields: IndexMap<&str, Field> = IndexMap::new();
        for (path, schema) in location.paths.iter().zip(schemas) {
            location.confirm_alike(&first, path, &names(schema))?;
            for (index, field) in schema.fields().iter().enumerate() {
                let (name, theirs) = (field.name(), field.data_type());
                if schema.index_of(name)? != index {
                    return Err(in_file(path, format!("two columns are named {name}")));
                }
                let merged = fields.entry(name).or_insert_with(|| field.as_ref().clone());
                merged.set_nullable(field.is_nullable() || schemas.len() > 1);
                if merged.data_type() != theirs {
                    let ours = merged.data_type().clone();
                    let conflict =
                        || in_file(path, format!("the column {name} is {theirs} here and {ours} in other files"));
                    merged.set_data_type(type_union_resolution(&[ours.clone(), theirs.clone()]).ok_or_else(conflict)?);
                }
            }
        }

        let mut values: IndexMap<String, Vec<String>> = IndexMap::new();
        for (index, path) in location.paths.iter().enumerate() {
            for (key, value) in
                location.partitions(path).into_iter().filter(|(key, _)| !fields.contains_key(key.as_str()))
            {
                values.entry(key).or_insert_with(|| vec![String::new(); schemas.len()])[index] = value;
            }
        }
        let typed = |(key, values): (String, Vec<String>)| {
            let array = text::typed_array(&values);
            (Arc::new(Field::new(key, array.data_type().clone(), true)), array)
        };
        let columns = Arc::new(Schema::new(fields.into_values().collect::<Vec<_>>()));
        Ok(Self { columns, partitions: values.into_iter().map(typed).collect() })
    }

    pub(super) fn partition_fields(&self) -> Vec<FieldRef> {
        self.partitions.iter().map(|(field, _)| field.clone()).collect()
    }

    pub(super) fn partition_values(&self, file: usize) -> Result<Vec<ScalarValue>> {
        self.partitions
            .iter()
            .map(|(_, values)| ScalarValue::try_from_array(values, file).map_err(from_engine))
            .collect()
    }

    pub(super) fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.fields().iter().cloned().chain(self.partition_fields()).collect::<Vec<_>>()))
    }
}

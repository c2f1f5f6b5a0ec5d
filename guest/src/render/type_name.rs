//! SQL names for Arrow's types.

use arrow_schema::DataType;

/// The name of a column whose cells differ in type.
pub const MIXED: &str = "ANY";

pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let name = match data_type {
        Null => "NULL",
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INTEGER UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float16 | Float32 => "REAL",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "TEXT",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BLOB",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        Duration(_) | Interval(_) => "INTERVAL",
        Union(..) => MIXED,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            return format!("DECIMAL({precision},{scale})");
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            return format!("{}[]", type_name(item.data_type()));
        }
        Struct(fields) => {
            let members = fields.iter().map(|field| {
                format!(
                    "{} {}",
                    crate::names::Writer(&sqlmoat_sql::dialect::DUCKDB).quoted(field.name()),
                    type_name(field.data_type())
                )
            });
            return format!("STRUCT({})", members.collect::<Vec<_>>().join(", "));
        }
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return "MAP".into() };
            let pair: Vec<_> = pair.iter().map(|field| type_name(field.data_type())).collect();
            return format!("MAP({})", pair.join(", "));
        }
        Dictionary(_, values) => return type_name(values),
        RunEndEncoded(_, values) => return type_name(values.data_type()),
    };
    name.into()
}

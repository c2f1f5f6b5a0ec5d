//! What each type of a result is. The common ones are known; the catalog is asked about the rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use arrow_schema::{DataType, TimeUnit};
use sqlmoat_contract::{Result, locked};
use sqlmoat_typed::{Order, Shape};

use crate::prepare::Described;
use crate::protocol::{TextRow, oid};

/// A type can be renamed, so what was learnt of it is not kept for longer.
const KEPT_FOR: Duration = Duration::from_secs(60);
/// Of domains and arrays within each other.
const MAX_DEPTH: usize = 32;

/// Each of the types, and those that they are made of: its number and name, a domain's base, an array's item and
/// delimiter, an enum's labels, and the decimal places of money.
const LOOK_UP: &str = "WITH RECURSIVE wanted(id) AS (
        SELECT pg_catalog.unnest($1::pg_catalog.oid[])
        UNION SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END
        FROM wanted JOIN pg_catalog.pg_type t ON t.oid = id
    )
    SELECT t.oid, t.typname, NULLIF(t.typbasetype, 0),
        CASE WHEN t.typinput = 'pg_catalog.array_in'::pg_catalog.regproc THEN t.typelem END, t.typdelim,
        (SELECT pg_catalog.json_agg(enumlabel ORDER BY enumsortorder) FROM pg_catalog.pg_enum WHERE enumtypid = t.oid),
        pg_catalog.scale(0::pg_catalog.money::numeric)
    FROM wanted JOIN pg_catalog.pg_type t ON t.oid = id";

pub(crate) enum Type {
    Plain(Shape),
    Bytes,
    /// It stays text, which does not sort as its values do.
    Ordered(String, Order),
    Array {
        type_name: String,
        item: Box<Type>,
        delimiter: u8,
    },
}

/// What has been learnt from the catalog, and when.
#[derive(Default)]
pub(crate) struct Types(Mutex<HashMap<u32, (Arc<Type>, Instant)>>);

impl Types {
    /// Each column's type. `ask` runs a query with one parameter. With `afresh`, a user's types are asked about again.
    pub(crate) fn of(
        &self,
        columns: &[Described],
        afresh: bool,
        ask: impl FnOnce(&str, &str) -> Result<Vec<TextRow>>,
    ) -> Result<Vec<Arc<Type>>> {
        let known = |id: u32| common(id).map(Arc::new).or_else(|| self.recall(id, afresh));
        if let Some(types) = columns.iter().map(|column| known(column.type_oid)).collect() {
            return Ok(types);
        }
        let ids: Vec<_> = columns.iter().map(|column| column.type_oid.to_string()).collect();
        let rows = ask(LOOK_UP, &format!("{{{}}}", ids.join(",")))?;
        let mut learnt = self.learnt();
        learnt.retain(|id, (_, since)| *id < oid::FIRST_CUSTOM || since.elapsed() < KEPT_FOR);
        let learn = |column: &Described| {
            let kind = Arc::new(assemble(column.type_oid, &rows, 0));
            learnt.insert(column.type_oid, (kind.clone(), Instant::now()));
            kind
        };
        Ok(columns.iter().map(learn).collect())
    }

    /// For after a write, which may have changed a type.
    pub(crate) fn forget(&self) {
        self.learnt().retain(|id, _| *id < oid::FIRST_CUSTOM);
    }

    fn recall(&self, id: u32, afresh: bool) -> Option<Arc<Type>> {
        let (kind, since) = self.learnt().get(&id)?.clone();
        (id < oid::FIRST_CUSTOM || (!afresh && since.elapsed() < KEPT_FOR)).then_some(kind)
    }

    fn learnt(&self) -> MutexGuard<'_, HashMap<u32, (Arc<Type>, Instant)>> {
        locked(&self.0)
    }
}

fn common(id: u32) -> Option<Type> {
    let plain = |kind| Type::Plain(Shape::Plain(kind));
    let named = |name: &str| Type::Plain(Shape::Named(name.into()));
    Some(match id {
        oid::BOOL => plain(DataType::Boolean),
        oid::INT2 => plain(DataType::Int16),
        oid::INT4 => plain(DataType::Int32),
        oid::INT8 => plain(DataType::Int64),
        oid::FLOAT4 => plain(DataType::Float32),
        oid::FLOAT8 => plain(DataType::Float64),
        oid::NUMERIC => Type::Plain(Shape::Numeric),
        oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::NAME => plain(DataType::Utf8),
        oid::BYTEA => Type::Bytes,
        oid::DATE => plain(DataType::Date32),
        oid::TIMESTAMP => plain(DataType::Timestamp(TimeUnit::Microsecond, None)),
        oid::TIMESTAMPTZ => plain(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        oid::INTERVAL => Type::Ordered("INTERVAL".into(), Order::Interval),
        oid::INET => Type::Ordered("INET".into(), Order::Address),
        oid::CIDR => Type::Ordered("CIDR".into(), Order::Address),
        oid::TIME => named("TIME"),
        oid::UUID => named("UUID"),
        oid::JSON => named("JSON"),
        oid::JSONB => named("JSONB"),
        _ => return None,
    })
}

/// From the rows of [`LOOK_UP`]. A type that has been dropped meanwhile is text.
fn assemble(id: u32, rows: &[TextRow], depth: usize) -> Type {
    if let Some(kind) = common(id) {
        return kind;
    }
    let row = |id: u32| rows.iter().find(|row| row.first() == Some(&id.to_string())).filter(|_| depth < MAX_DEPTH);
    let Some([_, name, base, item, delimiter, labels, money_scale]) = row(id).map(Vec::as_slice) else {
        return Type::Plain(Shape::Plain(DataType::Utf8));
    };
    if let Ok(base) = base.parse() {
        return assemble(base, rows, depth + 1);
    }
    if let Ok(item) = item.parse() {
        let item_name = row(item).and_then(|row| row.get(1)).unwrap_or(name);
        return Type::Array {
            type_name: format!("{}[]", item_name.to_uppercase()),
            item: assemble(item, rows, depth + 1).into(),
            delimiter: delimiter.bytes().next().unwrap_or(b','),
        };
    }
    let order = match id {
        oid::MONEY => money_scale.parse().ok().map(|scale| Order::Money { scale }),
        _ => serde_json::from_str(labels).ok().map(Order::Labels),
    };
    match order {
        Some(order) => Type::Ordered(name.to_uppercase(), order),
        None => Type::Plain(Shape::Named(name.to_uppercase())),
    }
}

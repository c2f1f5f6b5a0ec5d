//! An administrator's calls.

use serde_json::{Map, Value};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::api::{Api, Route};
use crate::{is_in, items, only_fields, text};

const USER_FIELDS: &str = "id name email ldapId role disabled signupAt createdAt updatedAt";
/// The drivers that go where `host` and `port` say.
const DRIVERS: &str = "clickhouse crate drill mysql mysql2 postgres presto redshift sqlserver trino vertica";
/// Any other field may name a file, a proxy or SQL to run.
const TEST_FIELDS: &str = "name driver host port database schema catalog username password postgresSsl \
    postgresSslSelfSigned mysqlSsl sqlserverEncrypt trustServerCertificate ssl useHTTPS";

pub(crate) fn users(api: &Api) -> Result<Value> {
    Ok(items(&api.get(Route::Admin, "users")?).iter().map(|user| only_fields(user, USER_FIELDS)).collect())
}

pub(crate) fn test_connection(api: &Api, json: &str) -> Result<Value> {
    let refused = |reason: String| Err(Error::Refused(reason));
    let Ok(mut fields) = serde_json::from_str::<Map<_, _>>(json) else {
        return refused("the connection is not an object".into());
    };
    // SQLPad lists a driver's fields under `data`, but tests them only at the top.
    if let Some(Value::Object(data)) = fields.shift_remove("data") {
        fields.extend(data);
    }
    // SQLPad fills in templates, and some drivers build a URL from these.
    let is_plain = |name: &str, value: &Value| match value {
        Value::String(text) => {
            !text.contains("{{")
                && (["name", "username", "password"].contains(&name) || !text.contains(['/', '?', '&', '#']))
        }
        other => other.is_number() || other.is_boolean(),
    };
    if let Some((name, _)) = fields.iter().find(|(name, value)| !is_in(TEST_FIELDS, name) || !is_plain(name, value)) {
        return refused(format!("{name} cannot be tested. These can, with plain values: {TEST_FIELDS}"));
    }
    let fields = Value::Object(fields);
    let server = format!("{}:{}", text(&fields["host"]).to_lowercase(), fields["port"].to_string().trim_matches('"'));
    if !is_in(DRIVERS, text(&fields["driver"])) {
        refused(format!("only these drivers can be tested: {DRIVERS}"))
    } else if !api.server.settings.hosts.contains(&server) {
        refused("the host and port must be those of a server that the operator lists with --allow-host".into())
    } else {
        api.send("POST", Route::Admin, "test-connection", &fields)
    }
}

//! The guest's world, over the contract's types.

wasmtime::component::bindgen!({
    path: "../wit",
    world: "guest",
    imports: {
        "sqlmoat:core/database": trappable,
        "sqlmoat:core/names": trappable,
        "sqlmoat:core/sinks": trappable,
        "sqlmoat:core/profiles": trappable,
        "sqlmoat:core/caller-state": trappable,
    },
    with: {
        "sqlmoat:core/types": sqlmoat_contract::types,
        "sqlmoat:core/name-types": sqlmoat_contract::name_types,
        "sqlmoat:core/sink-types": sqlmoat_contract::sink_types,
        "sqlmoat:core/sinks.sink": crate::sinks::Sink,
        "sqlmoat:core/published-types": sqlmoat_contract::published_types,
        "sqlmoat:core/sqlpad-types": sqlmoat_contract::sqlpad_types,
        "sqlmoat:core/mcp": sqlmoat_contract::mcp,
        "sqlmoat:core/settings": sqlmoat_contract::settings,
        "sqlmoat:core/database.connection": super::imports::OpenConnection,
        "sqlmoat:core/database.rows": super::imports::OpenRows,
    },
});

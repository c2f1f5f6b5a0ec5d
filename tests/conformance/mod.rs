//! What every dialect must pass on its real engine.
//!
//! Each engine gets three databases from `schema.txt`. Two are twins that differ only in protected data, and are
//! served under a policy. The third holds only what that policy permits, and has none. No reply may tell the twins
//! apart, and the third shows what the right answer is.
//!
//! An engine's checks are one test, so that they share its servers. `CHECKS=generated,hostile` runs only those named.

mod database;
mod engines;
mod faults;
mod generated;
mod generator;
mod guard;
mod hostile;
mod listed;
mod masks;
mod no_policy;
mod quoting;
mod roapi;
mod schema;
mod table;
mod tools;
mod triplets;

use self::database::Database;
use self::engines::Engine;
use self::faults::Faults;
use self::schema::Contents;
use self::triplets::Triplets;

macro_rules! on_each {
    ($($engine:ident),+) => {$(
        #[tokio::test]
        async fn $engine() {
            conforms(Engine::named(stringify!($engine))).await;
        }
    )+};
}

on_each!(
    builtin_sqlite,
    duckdb_file,
    gizmosql,
    chdb,
    postgresql_15,
    postgresql_18,
    oracle_mysql,
    mariadb,
    sqlpad_sqlite,
    sqlpad_postgresql,
    roapi,
    sail
);

async fn conforms(engine: &'static Engine) {
    let mut faults = Faults::new(engine);
    let few = Database::start(engine, Contents::FewHidden).await;
    let many = Database::start(engine, Contents::ManyHidden).await;
    let permitted = Database::start(engine, Contents::Permitted).await;

    let triplets = Triplets::serve([&few, &many, &permitted]).await;
    let keywords = generator::keywords(engine, &triplets.permitted).await;
    if faults.begin("reads") {
        listed::check(&triplets, "run_query", "reads.txt", &mut faults).await;
    }
    if faults.begin("tools") {
        tools::check(&triplets, [&few, &many], &mut faults).await;
    }
    if faults.begin("writes") {
        listed::check(&triplets, "execute_statement", "writes.txt", &mut faults).await;
        listed::check(&triplets, "run_query", "written.txt", &mut faults).await;
    }
    if faults.begin("generated") {
        generated::check(&triplets, &keywords, &mut faults).await;
    }
    // Only one process at a time can open a DuckDB file or a chDB directory.
    triplets.stop().await;

    if engine.import.is_some() && faults.begin("hostile") {
        hostile::check([&few, &many], &keywords, &mut faults).await;
    }
    if engine.is_among("all -roapi") && faults.begin("quoting") {
        quoting::check(&permitted, &mut faults).await;
    }
    if faults.begin("masks") {
        masks::check(&permitted, &mut faults).await;
    }
    // On a DuckDB file the worker's walls let the guard pass more.
    if engine.is_among("gizmosql clickhouse postgresql mysql -sqlpad") && faults.begin("guard") {
        guard::check(&permitted, &mut faults).await;
    }
    faults.report();
}

use super::spec::{Argument, CONNECTION, Kind, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::grants;
use crate::problem::Result;
use crate::render::one_line;
use crate::wit::flight_sql;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::Grant;
use crate::wit::types::SignIn;

pub const WAIT_SECONDS: Argument =
    Argument::new("wait_seconds", Kind::Integer).described("How long to wait for the user, 5 to 600");

pub const SPEC: Spec = Spec {
    name: "login_sso",
    description: "Have the user sign in through their browser. Call again to go on waiting.",
    effect: Effect::Adds,
    usable: |grants| grants.iter().any(|grant| grant.sso),
    arguments: &[WAIT_SECONDS, CONNECTION],
    run,
};

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let first = grants::all().iter().find(|grant| grant.sso).map(|grant| grant.name.as_str());
    let grant = grants::find(arguments.text("connection")?.or(first))?;
    Ok(text_result(report(&sign_in(&grant, arguments)?)))
}

pub fn sign_in(grant: &Grant, arguments: &Arguments) -> Result<SignIn> {
    Ok(flight_sql::single_sign_on(&grant.name, arguments.count("wait_seconds")?.unwrap_or(90).clamp(5, 600))?)
}

pub fn report(progress: &SignIn) -> String {
    match progress {
        SignIn::Complete => "Signed in.".into(),
        SignIn::Pending(url) => format!(
            "Not signed in yet. Ask the user to open this address, then call login_sso again:\n{}",
            one_line(url)
        ),
    }
}

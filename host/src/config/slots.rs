//! Servers that are named in variables, for a settings screen or a container that has no file.

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{parse_switch, variable};
use sqlmoat_config::slots::{ENDINGS, SLOTS};
use sqlmoat_dial::Password;
use sqlmoat_flight::Auth;

use super::connection::ConnectionConfig;
use super::target::Target;

pub fn connections(faults: &mut Faults) -> Vec<ConnectionConfig> {
    SLOTS.into_iter().filter_map(|slot| connection(slot, faults)).collect()
}

fn connection(slot: &str, faults: &mut Faults) -> Option<ConnectionConfig> {
    let [target, username, password, skip_verify] = ENDINGS.map(|ending| variable(&format!("{slot}{ending}")));
    let mut connection = ConnectionConfig::from_argument(target?.trim().as_ref(), faults)?;
    let skip_verify =
        skip_verify.and_then(|text| faults.check(&format!("{slot}_SKIP_VERIFY"), parse_switch(&text))).unwrap_or(false);
    match (&mut connection.target, username, password) {
        (Target::Flight(settings), username, Some(password)) => {
            settings.auth = match username {
                Some(username) => Auth::Password { username, password },
                None => Auth::Bearer(password),
            }
        }
        (Target::Sqlpad(settings), None, Some(token)) => settings.token = token,
        (Target::Server(server), None, Some(password)) => *server.password() = Password::fixed(password),
        (_, None, None) => {}
        _ => {
            faults.add(slot, "only Flight SQL takes a username apart from its URL, and only a server takes a password")
        }
    }
    match &mut connection.target {
        Target::Flight(settings) => settings.tls.skip_verify = skip_verify,
        _ if skip_verify => faults.add(slot, "only Flight SQL can skip the check of a certificate"),
        _ => {}
    }
    Some(connection)
}

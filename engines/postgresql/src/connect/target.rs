//! What a URL's options mean: <https://www.postgresql.org/docs/current/libpq-connect.html#LIBPQ-PARAMKEYWORDS>.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlmoat_contract::types::Error;
use sqlmoat_dial::{Identity, Keepalive, Password, Place, Roots, Route, Tls, Verify};

use super::url::Options;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_SECONDS: i64 = 10;
/// Where a server's socket is, as Linux's packages and as PostgreSQL itself build it.
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const METHODS: [&str; 7] = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];
/// These tune what is fixed here, or serve a sign-in that is refused anyway.
const WITHOUT_EFFECT: [&str; 4] = ["gssdelegation", "gsslib", "krbsrvname", "sslcompression"];
/// Options of which only the values that describe this client can be honoured.
const FIXED: [(&str, &[&str]); 8] = [
    ("client_encoding", &["UTF8", "UTF-8", "auto"]),
    ("gssencmode", &["disable", "prefer"]),
    ("min_protocol_version", &["3.0"]),
    ("ssl_max_protocol_version", &["TLSv1.3"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", &["allow"]),
    ("sslnegotiation", &["postgres"]),
    ("sslsni", &["1"]),
];

/// A server, or several to choose from, and how to sign in.
#[derive(Clone)]
pub struct Target {
    /// They are tried in turn. There is at least one.
    pub hosts: Vec<Host>,
    /// With none, the name of this process's user.
    pub user: Option<String>,
    /// With none, the passfile is read.
    pub password: Password,
    /// The files of secrets that the URL names.
    pub secret_files: Vec<PathBuf>,
    pub(super) database: Option<String>,
    pub(super) passfile: Option<PathBuf>,
    pub(super) application_name: String,
    pub(super) options: Option<String>,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) keepalive: Keepalive,
    pub(super) ssl_mode: SslMode,
    pub(super) tls: Tls,
    pub(super) binding: Binding,
    /// The ways to sign in that the server may ask for.
    pub(super) methods: Vec<&'static str>,
    pub(super) wanted: Wanted,
    pub(super) shuffles: bool,
}

/// One server.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// The way to it.
    pub route: Route,
    /// The name that its certificate must bear. It is empty for a Unix socket.
    pub name: String,
    pub(super) port: u16,
}

/// Whether to encrypt. What is checked of the certificate is in [`Tls`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Disable,
    Prefer,
    Require,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Target {
    /// `rest` is what follows `postgresql://`. `resolve` says where a path that the URL gives leads.
    pub fn from_url(rest: &str, resolve: &dyn Fn(&Path) -> PathBuf) -> Result<Self, String> {
        let mut options = Options::parse(rest)?;
        for name in WITHOUT_EFFECT {
            options.take(name);
        }
        for (name, values) in FIXED {
            options.choice(name, &values.iter().map(|value| (*value, ())).collect::<Vec<_>>())?;
        }
        let [passfile, certificate, key] =
            ["passfile", "sslcert", "sslkey"].map(|name| options.take(name).map(|path| resolve(path.as_ref())));
        let identity = match (&certificate, &key) {
            (Some(certificate), Some(key)) => {
                Some(Identity { certificate: read("sslcert", certificate)?, key: read("sslkey", key)? })
            }
            (None, None) => None,
            _ => return Err("sslcert and sslkey go together; give both".into()),
        };
        let identity = match (identity, options.take("sslpassword")) {
            (Some(identity), Some(password)) => Some(identity.unlocked(&password)?),
            (identity, _) => identity,
        };
        let (ssl_mode, verify) = encryption(&mut options, resolve)?;
        let revocations = match options.take("sslcrl") {
            Some(path) if ssl_mode != SslMode::Disable => Some(read("sslcrl", &resolve(path.as_ref()))?),
            _ => None,
        };
        let seconds = match options.take("connect_timeout") {
            Some(text) => text.parse().map_err(|_| "connect_timeout is not a whole number of seconds")?,
            None => DEFAULT_CONNECT_SECONDS,
        };
        let names = [options.take("application_name"), options.take("fallback_application_name")];
        let bindings = [("disable", Binding::Disable), ("prefer", Binding::Prefer), ("require", Binding::Require)];
        let kinds = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let target = Self {
            hosts: hosts(&mut options)?,
            user: options.take("user"),
            password: options.take("password").map(Password::fixed).unwrap_or_default(),
            secret_files: passfile.iter().cloned().chain(key).collect(),
            database: options.take("dbname"),
            passfile,
            application_name: names.into_iter().flatten().next().unwrap_or_else(|| "sqlmoat".into()),
            options: options.take("options"),
            connect_timeout: (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs())),
            keepalive: keepalive(&mut options)?,
            ssl_mode,
            tls: Tls::with_revocations(verify, identity, revocations)?,
            binding: options.choice("channel_binding", &bindings)?.unwrap_or(Binding::Prefer),
            methods: methods(&options.list("require_auth"))?,
            wanted: options.choice("target_session_attrs", &kinds)?.unwrap_or(Wanted::Any),
            shuffles: options.choice("load_balance_hosts", &[("disable", false), ("random", true)])?.unwrap_or(false),
        };
        options.finish().map(|()| target)
    }

    pub(super) fn user_name(&self) -> Result<String, Error> {
        let name = self.user.clone().or_else(own_user);
        name.ok_or_else(|| Error::Unavailable("no user is named; give one in the URL, or by username".into()))
    }
}

fn hosts(options: &mut Options) -> Result<Vec<Host>, String> {
    let names = options.list("host");
    let addresses = options.list("hostaddr");
    let ports = options.list("port");
    let count = names.len().max(addresses.len()).max(1);
    if ![0, count].contains(&names.len()) || ![0, count].contains(&addresses.len()) {
        return Err("host and hostaddr must list as many items as each other".into());
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err("must give one port, or one for each host".into());
    }
    let mut hosts = Vec::new();
    for index in 0..count {
        let item = |list: &[String]| list.get(index).or(list.first()).filter(|item| !item.is_empty()).cloned();
        let port = match item(&ports) {
            Some(port) => port.parse().map_err(|_| "has a port that is not a number")?,
            None => DEFAULT_PORT,
        };
        let host = |place, name| Host { route: Route { place, bastion: None }, name, port };
        let socket = |at: &str| host(Place::Socket(Path::new(at).join(format!(".s.PGSQL.{port}"))), String::new());
        let tcp = |address: String, name| host(Place::Tcp { host: address, port }, name);
        match (item(&names), item(&addresses)) {
            (name, Some(address)) => hosts.push(tcp(address.clone(), name.unwrap_or(address))),
            (Some(directory), None) if directory.starts_with('/') => hosts.push(socket(&directory)),
            (Some(name), None) => hosts.push(tcp(name.clone(), name)),
            (None, None) if cfg!(unix) => {
                // Anyone can make a socket in /tmp, so it is no fallback where the packages' directory is there.
                let [packaged, built] = SOCKET_DIRECTORIES;
                hosts.push(socket(if Path::new(packaged).is_dir() { packaged } else { built }));
            }
            (None, None) => hosts.push(tcp("localhost".into(), "localhost".into())),
        }
    }
    Ok(hosts)
}

fn encryption(options: &mut Options, resolve: &dyn Fn(&Path) -> PathBuf) -> Result<(SslMode, Verify), String> {
    // With each mode: whether it checks the authority, and whether the name too.
    let modes = [
        ("disable", (SslMode::Disable, false, false)),
        ("allow", (SslMode::Allow, false, false)),
        ("prefer", (SslMode::Prefer, false, false)),
        ("require", (SslMode::Require, false, false)),
        ("verify-ca", (SslMode::Require, true, false)),
        ("verify-full", (SslMode::Require, true, true)),
    ];
    let chosen = options.choice("sslmode", &modes)?;
    let authority = options.take("sslrootcert");
    if authority.as_deref() == Some("system") {
        // Anyone can get a certificate from a public authority, so only its name says anything.
        return match chosen {
            None | Some((_, _, true)) => Ok((SslMode::Require, Verify::Full(Roots::System))),
            Some(_) => Err("sslrootcert=system needs sslmode=verify-full".into()),
        };
    }
    let (mode, checks_authority, checks_name) = chosen.unwrap_or((SslMode::Prefer, false, false));
    let path = match authority {
        _ if mode == SslMode::Disable => return Ok((mode, Verify::Nothing)),
        Some(path) => resolve(path.as_ref()),
        None if checks_authority => Some(resolve("~/.postgresql/root.crt".as_ref()))
            .filter(|path| path.exists())
            .ok_or("this sslmode needs an authority; add sslrootcert=FILE, or sslrootcert=system")?,
        None => return Ok((mode, Verify::Nothing)),
    };
    let roots = Roots::Pem(read("sslrootcert", &path)?);
    Ok((mode, if checks_name { Verify::Full(roots) } else { Verify::Authority(roots) }))
}

fn keepalive(options: &mut Options) -> Result<Keepalive, String> {
    let mut number = |name: &str| {
        let parsed = options.take(name).map(|text| text.parse::<u32>()).transpose();
        parsed.map_err(|_| format!("{name} is not a whole number"))
    };
    let is_off = number("keepalives")? == Some(0);
    // For the others, zero asks for the default.
    let mut positive = |name: &str| number(name).map(|given| given.filter(|given| *given > 0));
    Ok(Keepalive {
        is_off,
        idle: positive("keepalives_idle")?.map(|seconds| Duration::from_secs(seconds.into())),
        interval: positive("keepalives_interval")?.map(|seconds| Duration::from_secs(seconds.into())),
        count: positive("keepalives_count")?,
        user_timeout: positive("tcp_user_timeout")?.map(|millis| Duration::from_millis(millis.into())),
    })
}

/// `require_auth` lists the methods that may be used, or each after a `!` those that may not.
fn methods(listed: &[String]) -> Result<Vec<&'static str>, String> {
    let excludes = listed.first().is_none_or(|first| first.starts_with('!'));
    let names: Vec<_> = listed.iter().map(|item| item.strip_prefix(if excludes { "!" } else { "" })).collect();
    if !names.iter().all(|name| name.is_some_and(|name| METHODS.contains(&name))) {
        return Err(format!("require_auth must list some of {}, with a ! before all or none", METHODS.join(", ")));
    }
    Ok(METHODS.into_iter().filter(|method| names.contains(&Some(method)) != excludes).collect())
}

fn read(option: &str, path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("{option}: {}: {error}", path.display()))
}

#[cfg(unix)]
fn own_user() -> Option<String> {
    let mut entry = std::mem::MaybeUninit::uninit();
    let mut texts = [0; 4096];
    let mut found = std::ptr::null_mut();
    // SAFETY: the buffers outlive their use, and `found` is null unless the entry and its name were filled in.
    unsafe {
        libc::getpwuid_r(libc::geteuid(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
        found.as_ref().map(|entry| std::ffi::CStr::from_ptr(entry.pw_name).to_string_lossy().into())
    }
}

#[cfg(not(unix))]
fn own_user() -> Option<String> {
    std::env::var("USERNAME").ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(rest: &str) -> Result<Target, String> {
        Target::from_url(rest, &|path| Path::new("/nowhere").join(path))
    }

    #[test]
    fn hosts_are_read_as_libpq_reads_them() {
        let tcp = |host: &str, port| Place::Tcp { host: host.into(), port };
        let socket = |path: &str| Place::Socket(path.into());
        for (rest, places) in [
            ("a:1,[::1],b:2/db", vec![tcp("a", 1), tcp("::1", 5432), tcp("b", 2)]),
            ("ignored:9?host=a,b&port=3", vec![tcp("a", 3), tcp("b", 3)]),
            ("%2Frun%2Fpg:7/db", vec![socket("/run/pg/.s.PGSQL.7")]),
            ("me@/db?host=/run", vec![socket("/run/.s.PGSQL.5432")]),
            ("db.example.com?hostaddr=127.0.0.1", vec![tcp("127.0.0.1", 5432)]),
        ] {
            let found: Vec<_> = target(rest).unwrap().hosts.into_iter().map(|host| host.route.place).collect();
            assert_eq!(found, places, "{rest}");
        }
    }

    #[test]
    fn keepalives_have_libpq_s_units() {
        let given = target("h?keepalives_idle=7&keepalives_interval=0&keepalives_count=2&tcp_user_timeout=9000");
        let [idle, user_timeout] = [7, 9].map(|seconds| Some(Duration::from_secs(seconds)));
        assert_eq!(
            given.unwrap().keepalive,
            Keepalive { is_off: false, idle, interval: None, count: Some(2), user_timeout }
        );
        assert!(target("h?keepalives=0").unwrap().keepalive.is_off);
    }

    #[test]
    fn what_cannot_be_honoured_is_a_fault_that_shows_no_password() {
        for (rest, fault) in [
            ("me:hunter2@h?service=a", "the option service is not supported"),
            ("h?keepalives_idle=hunter2", "keepalives_idle is not a whole number"),
            ("h?gssencmode=require", "gssencmode can only be: disable, prefer"),
            ("h?sslmode=hunter2", "sslmode can only be"),
            ("h?sslmode=verify-full", "add sslrootcert=FILE"),
            ("h?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
            ("h?sslcert=a", "give both"),
            ("h?require_auth=md5,!none", "require_auth must list"),
            ("a,b,c?port=1,2", "one for each host"),
            ("me:hunter2%zz@h", "has a %"),
            ("me:hunter2/x@h", "has an @ out of place"),
            ("me:a?hunter2@h", "has an @ out of place"),
            ("me:hunter2?a=b@h", "has a port that is not a number"),
            ("h?password=a&hunter2=b", "percent-encode it"),
        ] {
            let said = target(rest).err().unwrap();
            assert!(said.contains(fault) && !said.contains("hunter2"), "{rest}: {said}");
        }
    }
}

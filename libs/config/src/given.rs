//! The values that the operator gave, from any source, and their conversion.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use sqlmoat_contract::Claims;
use sqlmoat_contract::types::Value;

use crate::faults::Faults;
use crate::setting::{CLAIM, Setting, every_setting};

/// The longest timeout that there is, which stands for none.
pub const NO_TIMEOUT: &str = "86400";

/// One value of one option.
#[derive(Clone)]
pub struct Given {
    /// The option.
    pub setting: &'static Setting,
    /// Its text.
    pub value: String,
    /// Where it was given, as the operator wrote that.
    pub origin: String,
    /// What a path in it is relative to.
    pub directory: PathBuf,
}

impl Given {
    /// For a value whose paths start from the working directory.
    pub fn new(setting: &'static Setting, value: impl Into<String>, origin: impl Into<String>) -> Self {
        Self { setting, value: value.into(), origin: origin.into(), directory: PathBuf::new() }
    }

    /// Whether it is a value of this option.
    pub fn sets(&self, setting: &Setting) -> bool {
        self.setting.flag == setting.flag
    }

    /// The value as a path.
    pub fn path(&self) -> PathBuf {
        crate::paths::resolve(self.value.as_ref(), &self.directory)
    }

    /// A value from the command line.
    pub fn flag(setting: &'static Setting, value: &str) -> Self {
        Self::new(setting, value, format!("--{}", setting.flag))
    }
}

/// The flags, and after them the variables, which are weaker.
pub fn with_environment(mut given: Vec<Given>, faults: &mut Faults) -> Vec<Given> {
    for secret in given.iter().filter(|given| given.setting.secret) {
        faults.add(&secret.origin, format!("a secret is not given as a flag; use {}", secret.setting.variable()));
    }
    for (name, value) in std::env::vars_os() {
        let origin = name.to_string_lossy().into_owned();
        if !origin.starts_with("SQLMOAT_") || crate::slots::variables().any(|known| known == origin) {
            continue;
        }
        match (every_setting().find(|setting| setting.variable() == origin), value.into_string()) {
            (None, _) => faults.unknown(
                &origin,
                &origin,
                every_setting().map(|setting| setting.variable()).chain(crate::slots::variables()),
            ),
            (_, Err(_)) => faults.add(&origin, "is not UTF-8"),
            (_, Ok(value)) if is_blank(&value) => {}
            (Some(setting), Ok(value)) => given.push(Given { setting, value, origin, directory: PathBuf::new() }),
        }
    }
    given
}

/// All that was given, strongest source first.
pub struct Values<'a> {
    /// The values.
    pub given: &'a [Given],
    /// Where a wrong one is reported.
    pub faults: &'a mut Faults,
}

impl<'a> Values<'a> {
    /// Every value of one option.
    pub fn all<'s>(&self, setting: &'s Setting) -> impl Iterator<Item = &'a Given> + use<'a, 's> {
        self.given.iter().filter(|given| given.sets(setting))
    }

    /// Whether it has any. A default does not count.
    pub fn is_given(&self, setting: &'static Setting) -> bool {
        self.all(setting).next().is_some()
    }

    /// The strongest value as it is.
    pub fn text(&mut self, setting: &Setting) -> Option<String> {
        self.get(setting, |text| Ok(text.into()))
    }

    /// The items of the strongest source that has any, with commas or spaces between them.
    pub fn list(&self, setting: &'static Setting) -> Vec<String> {
        let strongest = self.all(setting).next().map(|given| &given.origin);
        let lists =
            self.all(setting).filter(|given| Some(&given.origin) == strongest).map(|given| given.value.as_str());
        let lists = lists.chain(setting.default.filter(|_| strongest.is_none()));
        lists.flat_map(|list| list.split([',', ' ', '\n'])).filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    /// The strongest value, or else the default. Weaker ones are checked too.
    pub fn get<T>(&mut self, setting: &Setting, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let parsed: Vec<_> =
            self.all(setting).filter_map(|given| self.faults.check(&given.origin, parse(given.value.trim()))).collect();
        parsed.into_iter().next().or_else(|| parse(setting.default?).ok())
    }

    /// A path that must exist. Only the strongest is looked at, since weaker ones may be for other machines.
    pub fn path(&mut self, setting: &Setting, is_directory: bool) -> Option<PathBuf> {
        let given = self.all(setting).next()?;
        let path = given.path();
        let fault = match path.metadata() {
            Ok(found) if found.is_dir() == is_directory => return Some(path),
            Ok(_) => format!("is not a {}", if is_directory { "directory" } else { "file" }),
            Err(error) => error.to_string(),
        };
        self.faults.add(&given.origin, format!("{}: {fault}", path.display()));
        None
    }

    /// A size that is given in MiB, as bytes.
    pub fn mebibytes(&mut self, setting: &Setting, least: u64) -> u64 {
        self.number(setting, least..=1 << 24) << 20
    }

    /// A number within `range`. After a fault it is the default.
    pub fn number<T: FromStr + PartialOrd + Display + Default>(
        &mut self,
        setting: &Setting,
        range: RangeInclusive<T>,
    ) -> T {
        self.number_where(setting, (range.start(), range.end()), |number| range.contains(number))
    }

    /// Like [`Self::number`], for a setting that states its own range.
    pub fn in_range<T: FromStr + Into<f64> + Copy + Default>(&mut self, setting: &Setting) -> T {
        let (least, most) = setting.range.expect("the setting states its range");
        self.number_where(setting, (least, most), |number: &T| (least..=most).contains(&(*number).into()))
    }

    fn number_where<T: FromStr + Default>(
        &mut self,
        setting: &Setting,
        (least, most): (impl Display, impl Display),
        fits: impl Fn(&T) -> bool,
    ) -> T {
        let wrong = |text: &str| format!("must be a number from {least} to {most}, not \"{text}\"");
        self.get(setting, |text| text.parse().ok().filter(&fits).ok_or_else(|| wrong(text))).unwrap_or_default()
    }

    /// False unless it is turned on.
    pub fn switch(&mut self, setting: &Setting) -> bool {
        self.get(setting, parse_switch).unwrap_or(false)
    }

    /// A switch for writes, which `ask` also turns on.
    pub fn allows_writes(&mut self, setting: &Setting) -> bool {
        let wrong = |text: &str| format!("must be true or false, or ask, not \"{text}\"");
        self.get(setting, |text| Ok(is_ask(text) || parse_switch(text).map_err(|_| wrong(text))?)).unwrap_or(false)
    }

    /// The claims that `--claim` gives to a caller who has no token.
    pub fn fixed_claims(&mut self) -> Claims {
        let mut claims = Claims::default();
        for given in self.all(&CLAIM) {
            let pair = given.value.split_once('=').filter(|(_, value)| !value.is_empty());
            if let Some((name, value)) = self.faults.check(&given.origin, pair.ok_or("must be NAME=VALUE")) {
                claims.0.entry(name.into()).or_insert(Value::Text(value.into()));
            }
        }
        claims
    }

    /// Whether a switch for writes is set to `ask`.
    pub fn asks(&self, setting: &Setting) -> bool {
        self.all(setting).next().is_some_and(|given| is_ask(&given.value))
    }
}

fn is_ask(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("ask")
}

/// Takes the usual words for true and false.
pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("must be true or false, not \"{text}\"")),
    }
}

/// Clients pass a field that was left blank as an empty variable, and Claude Desktop as its own `${...}`.
pub fn is_blank(value: &str) -> bool {
    value.is_empty() || (value.starts_with("${") && value.ends_with('}'))
}

/// A variable of a server that sqlmoat replaces, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !is_blank(value.trim()))
}

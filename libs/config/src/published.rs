//! The operator's tools, resources and prompts, and the binding of their SQL.

use std::time::Duration;

use sqlmoat_contract::published_types::{Content, Parameter, ParameterKind, Publication, Query};
use sqlmoat_contract::types::{Dialect, Error, Statement, Value};
use sqlmoat_contract::{Claims, Result};
use sqlmoat_sql::script::{self, ScriptTokens, Token};

/// A tool, resource or prompt that is ready to be served.
#[derive(Clone)]
pub struct Published {
    /// What the guest is told of it.
    pub publication: Publication,
    /// The SQL, or a table's name, as the operator wrote it.
    pub source: String,
    /// Its statements, in order.
    pub templates: Vec<Template>,
    /// How long a resource's text is kept.
    pub refresh: Option<Duration>,
}

/// A statement with `$1`, `$2` and so on, and what each stands for.
#[derive(Clone)]
pub struct Template {
    /// Its text.
    pub sql: String,
    slots: Vec<Slot>,
}

#[derive(Clone, PartialEq)]
enum Slot {
    Parameter(usize),
    Claim(String),
}

impl Template {
    /// One for each statement of `sql`.
    pub fn all(sql: &str, parameters: &[Parameter], dialect: Dialect) -> Result<Vec<Self>> {
        let statements = ScriptTokens::of(sql, dialect.facts())?.statements();
        if statements.is_empty() {
            return Err(Error::Invalid("holds no statement".into()));
        }
        statements
            .into_iter()
            .map(|sql| Self::new(&ScriptTokens::of(sql, dialect.facts())?, parameters, dialect))
            .collect()
    }

    fn new(tokens: &ScriptTokens<'_>, parameters: &[Parameter], dialect: Dialect) -> Result<Self> {
        let is_unnamed = |place| matches!(tokens.at(place), Token::Placeholder(mark) if mark.starts_with('?'));
        if !dialect.facts().lexis.question_mark_is_operator && tokens.places().any(is_unnamed) {
            return Err(Error::Invalid("has a ?, but a parameter is written as $name".into()));
        }
        let mut slots = Vec::new();
        let sql = tokens.replace_placeholders(|name| {
            let parameter = || parameters.iter().position(|parameter| parameter.name == name).map(Slot::Parameter);
            let slot = name.strip_prefix("claims.").map(|claim| Slot::Claim(claim.into())).or_else(parameter);
            let slot = slot.ok_or_else(|| Error::Invalid(format!("has ${name}, which is not among its parameters")))?;
            Ok::<_, Error>(format!("${}", script::slot(&mut slots, slot)))
        })?;
        Ok(Self { sql, slots })
    }
}

impl Published {
    /// None if it has no SQL.
    pub fn query(&self) -> Option<&Query> {
        match &self.publication.content {
            Content::Tool(query) | Content::Rows(query) => Some(query),
            Content::Text(_) | Content::Prompt(_) => None,
        }
    }

    /// The claims that its SQL binds.
    pub fn claims(&self) -> impl Iterator<Item = &String> {
        self.templates
            .iter()
            .flat_map(|template| &template.slots)
            .filter_map(|slot| if let Slot::Claim(name) = slot { Some(name) } else { None })
    }

    /// Tools, resources and prompts each have names of their own.
    pub fn is_named_like(&self, other: &Self) -> bool {
        let kind = |item: &Self| {
            (
                matches!(item.publication.content, Content::Tool(_)),
                matches!(item.publication.content, Content::Prompt(_)),
            )
        };
        self.publication.name == other.publication.name && kind(self) == kind(other)
    }

    /// Trusts nothing about `values`.
    pub fn bind(&self, values: &[Value], claims: &Claims) -> Result<Vec<Statement>> {
        let fits = |(parameter, value): (&Parameter, &Value)| match (parameter.kind, value) {
            (_, Value::Null) => !parameter.required,
            (ParameterKind::Text, Value::Text(_))
            | (ParameterKind::Integer, Value::Integer(_))
            | (ParameterKind::Number, Value::Real(_))
            | (ParameterKind::Boolean, Value::Boolean(_)) => true,
            _ => false,
        };
        let parameters = &self.publication.parameters;
        if values.len() != parameters.len() || !parameters.iter().zip(values).all(fits) {
            return Err(Error::Invalid("the values do not fit the parameters".into()));
        }
        let value = |slot: &Slot| match slot {
            Slot::Parameter(index) => Ok(values[*index].clone()),
            Slot::Claim(name) => claims.get(name).cloned(),
        };
        let statement = |template: &Template| {
            Ok(Statement {
                sql: template.sql.clone(),
                params: template.slots.iter().map(value).collect::<Result<_>>()?,
            })
        };
        self.templates.iter().map(statement).collect()
    }
}

/// The names in a prompt's `{name}` slots, once each.
pub fn slots(template: &str) -> Vec<&str> {
    let names = template.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0));
    names.filter(|name| is_parameter_name(name)).fold(Vec::new(), |mut names, name| {
        names.extend((!names.contains(&name)).then_some(name));
        names
    })
}

pub(crate) fn is_parameter_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

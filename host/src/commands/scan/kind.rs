//! The kinds of data that a scan looks for, and what it proposes for each.

use sqlmoat_contract::policy::{Mask, Treatment};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Secret,
    Identity,
    Account,
    Email,
    Phone,
    Name,
    Address,
    Network,
    Birth,
    Pay,
    Private,
    /// Text with personal data somewhere inside it.
    Mention,
    /// A model says that it is personal, and nothing shows what it is.
    Marked,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Secret => "a password, key or token",
            Self::Identity => "an identity number",
            Self::Account => "a card or bank account",
            Self::Email => "an email address",
            Self::Phone => "a phone number",
            Self::Name => "a person's name",
            Self::Address => "a postal address",
            Self::Network => "a network address",
            Self::Birth => "a date of birth",
            Self::Pay => "a person's pay",
            Self::Private => "a private fact about a person",
            Self::Mention => "text that holds personal data",
            Self::Marked => "personal data",
        }
    }

    /// A mask gives text, so numbers and dates that would be useless as text are blocked.
    pub fn treatment(self) -> Treatment {
        match self {
            Self::Secret | Self::Identity | Self::Birth | Self::Pay | Self::Private | Self::Marked => Treatment::Block,
            Self::Account | Self::Phone => Treatment::Mask(Mask::Last4),
            Self::Email => Treatment::Mask(Mask::EmailDomain),
            Self::Name | Self::Address | Self::Network | Self::Mention => Treatment::Mask(Mask::Redact),
        }
    }
}

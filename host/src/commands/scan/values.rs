//! What a sample of a column's values suggests that it holds.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::kind::Kind;

const EMAIL: &str = r"[\w.%+-]+@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}";
const SOCIAL_SECURITY: &str = r"\b\d{3}-\d{2}-\d{4}\b";

/// The forms of whole values.
static FORMS: LazyLock<[(Kind, Regex); 4]> = LazyLock::new(|| {
    [
        (Kind::Email, EMAIL),
        (Kind::Identity, SOCIAL_SECURITY),
        (Kind::Account, r"[A-Z]{2}\d{2}( ?[A-Z0-9]{4})( ?\d{4})( ?[A-Z0-9]{1,4}){1,6}"),
        (Kind::Phone, r"\+\d([ ()-]{0,2}\d){7,14}|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}"),
    ]
    .map(|(kind, form)| (kind, compile(&format!("^({form})$"))))
});

/// Password hashes, access keys, JSON Web Tokens, private keys and URLs with a password.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\$(2[aby]|argon2(id|i|d)|scrypt)\$|pbkdf2[_:-]sha",
        r"\b(AKIA[0-9A-Z]{16}|gh[pousr]_\w{30}|xox[abp]-[\w-]{10}|sk[-_][\w-]{20}|AIza[\w-]{35})",
        r"\beyJ[\w-]{8,}\.eyJ",
        r"PRIVATE KEY-----",
        r"://[^\s/:@]+:[^\s/@]+@",
    ];
    compile(&forms.join("|"))
});

static MENTION: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{EMAIL}|{SOCIAL_SECURITY}")));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own patterns are valid")
}

/// The kind that most of the values have the form of. One secret among them is enough.
pub fn judge(values: &[String]) -> Option<Kind> {
    if values.iter().any(|value| SECRET.is_match(value)) {
        return Some(Kind::Secret);
    }
    let count = |fits: &dyn Fn(&str) -> bool| values.iter().filter(|value| fits(value)).count();
    if let Some((kind, _)) = FORMS.iter().find(|(_, form)| count(&|value| form.is_match(value)) * 2 > values.len()) {
        return Some(*kind);
    }
    // One number in ten passes the Luhn check by chance.
    let cards = count(&is_card);
    if cards >= 3 && cards * 5 >= values.len() * 4 {
        return Some(Kind::Account);
    }
    (count(&|value| value.parse::<IpAddr>().is_ok()) * 2 > values.len()).then_some(Kind::Network)
}

/// Whether any value has personal data somewhere inside it.
pub fn has_mention(values: &[String]) -> bool {
    values.iter().any(|value| MENTION.is_match(value))
}

fn is_card(value: &str) -> bool {
    let digits: Option<Vec<_>> = value.replace([' ', '-'], "").chars().map(|digit| digit.to_digit(10)).collect();
    let Some(digits) = digits.filter(|digits| (13..=19).contains(&digits.len()) && (2..=6).contains(&digits[0])) else {
        return false;
    };
    let weighed = |(place, digit): (usize, &u32)| if place % 2 == 0 { *digit } else { digit * 2 % 10 + digit / 5 };
    digits.iter().rev().enumerate().map(weighed).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_judged_by_their_form() {
        for (values, kind) in [
            ("a@example.com|b@example.org|none", Some(Kind::Email)),
            ("a@example.com|none|none", None),
            ("4111 1111 1111 1111|5555555555554444|378282246310005", Some(Kind::Account)),
            ("4111111111111112|5555555555554445|378282246310005", None),
            ("GB82 WEST 1234 5698 7654 32|DE89370400440532013000", Some(Kind::Account)),
            ("+47 22 12 34 56|(202) 555-0101", Some(Kind::Phone)),
            ("2024-01-31|1700000000|+12.3456789", None),
            ("192.0.2.1|2001:db8::1", Some(Kind::Network)),
            ("x|y|$2b$12$abcdefghijklmnopqrstuv", Some(Kind::Secret)),
        ] {
            assert_eq!(judge(&values.split('|').map(String::from).collect::<Vec<_>>()), kind, "{values}");
        }
        assert_eq!(judge(&[]), None);
    }
}

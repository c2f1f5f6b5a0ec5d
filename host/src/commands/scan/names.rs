//! What a column's name and type suggest that it holds.

use super::kind::Kind;

/// How the names of each kind end, with no separators. The first match counts.
const ENDINGS: [(Kind, &str); 11] = [
    (
        Kind::Secret,
        "password passwd pwd passphrase passcode secret token apikey accesskey secretkey privatekey credential \
         credentials salt otp pin cvv cvc securitycode securityanswer recoverycode",
    ),
    (
        Kind::Identity,
        "ssn socialsecurity nationalid nationalinsurance taxid passport driverlicense driverslicense drivinglicence \
         aadhaar cpf medicalrecord mrn policynumber insuranceid",
    ),
    (Kind::Account, "creditcard debitcard cardnumber ccnumber iban bankaccount accountnumber routingnumber"),
    (Kind::Email, "email emailaddress emailaddr"),
    (Kind::Phone, "phone mobile tel fax msisdn"),
    (Kind::Network, "ip ipaddress ipaddr macaddress"),
    (Kind::Address, "address addr street streetname postcode postalcode zipcode zip"),
    (Kind::Name, "firstname lastname middlename surname givenname familyname maidenname forename fullname username"),
    (Kind::Birth, "dob birthdate dateofbirth birthday"),
    (Kind::Pay, "salary wage wages"),
    (Kind::Private, "gender sex ethnicity religion sexualorientation maritalstatus disability diagnosis"),
];

/// An ending this short counts only as a whole word: `ip` ends `membership` too.
const SHORT: usize = 4;

/// Words that may follow an ending and leave its meaning, as in `password_hash` and `address_line`.
const QUALIFIERS: &str = "number hash hashed digest encrypted line value billing shipping delivery home work";

/// Short forms of the word `number`.
const NUMBER: [&str; 3] = ["num", "no", "nr"];

/// The first words of names that only ask about a thing, as `has_password` does.
const QUESTIONS: [&str; 5] = ["is", "has", "num", "count", "allow"];

/// In a table of these, or after one of these words, `name` is a person's.
const PEOPLE: [&str; 17] = [
    "person",
    "people",
    "user",
    "customer",
    "client",
    "employee",
    "staff",
    "member",
    "patient",
    "doctor",
    "student",
    "teacher",
    "instructor",
    "author",
    "contact",
    "owner",
    "guest",
];

pub fn judge(table: &str, column: &str, type_name: &str) -> Option<Kind> {
    let mut words = words(column);
    let type_name = type_name.to_ascii_lowercase();
    if type_name.contains("bool") || QUESTIONS.contains(&words.first()?.as_str()) {
        return None;
    }
    if let Some(last) = words.last_mut().filter(|last| NUMBER.contains(&last.as_str())) {
        *last = "number".into();
    }
    let mut kind = by_ending(&words).or_else(|| names_person(table, &words).then_some(Kind::Name));
    while kind.is_none() && words.pop().is_some_and(|last| QUALIFIERS.split(' ').any(|word| word == last)) {
        kind = by_ending(&words);
    }
    let is_time = type_name.contains("date") || type_name.contains("time");
    kind.filter(|kind| !is_time || *kind == Kind::Birth)
}

fn by_ending(words: &[String]) -> Option<Kind> {
    let joined = words.concat();
    let last = words.last()?;
    let fits = |ending: &str| if ending.len() <= SHORT { last == ending } else { joined.ends_with(ending) };
    ENDINGS.iter().find(|(_, endings)| endings.split_whitespace().any(fits)).map(|(kind, _)| *kind)
}

fn names_person(table: &str, column: &[String]) -> bool {
    let is_person = |text: &str| PEOPLE.iter().any(|person| text.trim_end_matches('s').ends_with(person));
    match column.concat().strip_suffix("name") {
        Some("") => is_person(&words(table).concat()),
        Some(whose) => is_person(whose),
        None => false,
    }
}

/// Splits `homePhone2` and `HOME_PHONE` alike, into words in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_small = false;
    for letter in name.chars() {
        if after_small && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
        after_small = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_what_it_ends_in() {
        for (table, column, type_name, kind) in [
            ("t", "PasswordHash", "text", Some(Kind::Secret)),
            ("t", "password_changed_at", "text", None),
            ("t", "has_password", "int", None),
            ("t", "e-mail address", "", Some(Kind::Email)),
            ("t", "last_email", "timestamp", None),
            ("t", "email", "boolean", None),
            ("t", "address_line_2", "text", Some(Kind::Address)),
            ("t", "card_no", "int", Some(Kind::Account)),
            ("t", "address_id", "int", None),
            ("t", "client_ip", "inet", Some(Kind::Network)),
            ("t", "membership", "text", None),
            ("t", "date_of_birth", "date", Some(Kind::Birth)),
            ("Customers", "name", "text", Some(Kind::Name)),
            ("products", "name", "text", None),
            ("t", "42", "text", None),
        ] {
            assert_eq!(judge(table, column, type_name), kind, "{column}");
        }
    }
}

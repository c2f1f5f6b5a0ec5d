//! A password from a file in the format of <https://www.postgresql.org/docs/current/libpq-pgpass.html>.

use std::path::Path;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

/// `wanted` is the host, the port, the database and the user. The file is read anew for each sign-in.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Result<Option<String>> {
    let unusable = |reason: String| Error::Unavailable(format!("the passfile {reason}"));
    let text = std::fs::read_to_string(path).map_err(|error| unusable(format!("cannot be read: {error}")))?;
    #[cfg(unix)]
    if path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o077 != 0) {
        return Err(unusable("is open to other users; run chmod 600 on it".into()));
    }
    Ok(find(&text, wanted))
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let fits = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).filter(fits).find_map(|fields| fields.into_iter().nth(wanted.len()))
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or('\\')),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "#*:*:*:*:no\n*:*\nother:*:*:*:no\r\n\\:\\:1:5432:*:me:a\\:b\\\\\r\n*:*:*:*:last";
        assert_eq!(super::find(text, ["::1", "5432", "db", "me"]).unwrap(), "a:b\\");
        assert_eq!(super::find(text, ["::1", "5432", "db", "you"]).unwrap(), "last");
    }
}

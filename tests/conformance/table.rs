//! Reads the `.txt` files. Each has an entry a line, under headings such as `## duckdb mysql -mariadb: remark`.
//! A line that starts with `# ` is a comment, and `↵` is a line break.

use super::engines::Engine;

/// As long as a name can be on PostgreSQL.
pub const LONG_NAME: &str = "a_table_whose_name_takes_up_all_sixty_three_bytes_that_it_can_0";

/// A file, by its path from this directory.
pub fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{}/../tests/conformance/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The entries for this engine, each after its heading's remark.
pub fn entries(file: &str, engine: &Engine) -> Vec<(String, String)> {
    let text = read(file);
    let (mut tags, mut remark, mut entries) = ("", "", Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        if let Some(heading) = line.strip_prefix("## ") {
            (tags, remark) = heading.split_once(": ").unwrap_or((heading, ""));
        } else if engine.is_among(tags) {
            let integer = if engine.is("mysql") { "SIGNED" } else { "INT" };
            let line = line.replace("{schema}", engine.schema).replace("{long}", LONG_NAME).replace("{int}", integer);
            entries.push((remark.into(), line.replace('↵', "\n")));
        }
    }
    entries
}

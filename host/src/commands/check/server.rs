//! Words the review of a policy that the host holds, as it does on every engine but SQLite and files.

use sqlmoat_contract::policy::{Mask, Policy};
use sqlmoat_policy::{Exposure, FilterTrial, Review, Reviewed};

use super::claims::as_written;
use super::names;
use super::report::{Report, grouped, listed};

pub fn add(review: &Review, policy: &Policy, report: &mut Report) {
    names::check_tables(policy, &review.relations, report);
    names::check_shared(policy, &review.relations, report);

    let mut shown = Vec::new();
    let mut wrong_filters = Vec::new();
    for table in &review.protected {
        let details = details(table, policy);
        if !details.is_empty() {
            shown.push((table.name.clone(), details));
        }
        if let Some((_, FilterTrial::Wrong(fault))) = &table.filter {
            wrong_filters.push((table.name.clone(), fault.clone()));
        }
    }
    report.say_grouped("protected", shown);
    report.say_grouped("unreachable", review.unreachable.clone());
    for (tables, fault) in grouped(wrong_filters) {
        report.fail(format!("the row filter of {} {fault}", listed(tables)));
    }

    for (entry, exposure) in &review.safe {
        match exposure {
            Some(exposure) => report.say(format!("safe {entry}: {}", exposed(exposure))),
            None => {
                let known = names::safe_names(&review.relations).chain(review.functions.iter().cloned());
                report.fail(names::unmatched_safe(entry, known));
            }
        }
    }
}

/// A line for each thing that the policy does to the table.
fn details(table: &Reviewed, policy: &Policy) -> String {
    let masked = table.masked.iter().map(|(column, mask)| format!("{column} ({})", mask_name(*mask)));
    let filter = table.filter.as_ref().map(|(sql, trial)| format!("{} ({})", as_written(sql, policy), outcome(trial)));
    let lines = [
        ("blocked", if table.is_blocked { "the whole table".into() } else { listed(&table.blocked) }),
        ("masked", listed(masked)),
        ("blocked as derived", listed(&table.derived)),
        ("rows", filter.unwrap_or_default()),
        ("partitions", listed(&table.partitions)),
        ("views", listed(&table.views)),
    ];
    lines.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n    {label}: {text}")).collect()
}

fn mask_name(mask: Mask) -> String {
    serde_json::json!(mask).as_str().unwrap_or_default().into()
}

/// What is said after a filter.
pub fn outcome(trial: &FilterTrial) -> String {
    match trial {
        FilterTrial::Permits(count) => format!("permits {count}"),
        FilterTrial::OnlyCompiled => "compiled with no claim, and not tried on the rows".into(),
        FilterTrial::TooSlow => "compiled, but not tried on every row; raise --timeout".into(),
        FilterTrial::Wrong(_) => "wrong".into(),
    }
}

fn exposed(exposure: &Exposure) -> String {
    match exposure {
        Exposure::Unknown => "may expose anything, since the catalog does not show what it reads".into(),
        Exposure::Of(tables) if tables.is_empty() => "exposes nothing that the catalog shows to be protected".into(),
        Exposure::Of(tables) => {
            format!("may expose {}", listed(tables.iter().map(|(table, parts)| format!("{table} ({})", listed(parts)))))
        }
    }
}

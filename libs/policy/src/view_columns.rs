//! Which parts of a view's SQL need a blocked column, and whether the view means the same without them.

use std::ops::Range;
use std::sync::Arc;

use sqlmoat_sql::guard::is_syntax_word;
use sqlmoat_sql::tree::{StarUse, Tree, star_use};
use sqlmoat_sql::{Edits, Kind, Tokens, fold, is_in};

use crate::facts::Facts;
use crate::judge::Judged;

/// With these alone, a column of the select list has no say in which rows there are.
const ROW_FUNCTIONS: &str =
    "concat concat_ws date_part initcap lcase left length lower md5 replace right substr ucase upper";

/// What a table is called in a view, and one of its blocked columns, both folded.
pub(crate) type Blocked<'a> = (&'a str, String);

fn names_blocked(tokens: &Tokens<'_>, at: usize, blocked: &[Blocked<'_>]) -> bool {
    let table = tokens.follows(at, '.').then(|| tokens.name(at.wrapping_sub(2))).flatten();
    let is_meant =
        |(called, column): &Blocked<'_>| tokens.name(at) == Some(column) && table.is_none_or(|table| table == *called);
    let is_other = tokens.word_before(at) == "as" || tokens.is(at + 1, '(') || tokens.is(at + 1, '.');
    !is_other && tokens.kind(at) != Some(Kind::Text) && blocked.iter().any(is_meant)
}

/// The items of the select list that name a blocked column and can be left out, each after its place in the list.
pub(crate) fn blocked_items(tokens: &Tokens<'_>, facts: &Facts, blocked: &[Blocked<'_>]) -> Vec<(usize, Range<usize>)> {
    let is_of_one_row = |at: usize| match tokens.name(at).filter(|_| tokens.is(at + 1, '(')) {
        Some(function) => is_in(ROW_FUNCTIONS, function) || is_syntax_word(function),
        None => true,
    };
    let can_go = |item: &Range<usize>| {
        item.clone().any(|at| names_blocked(tokens, at, blocked)) && item.clone().all(is_of_one_row)
    };
    let items = select_list(tokens).filter(|items| items.len() == facts.columns.len()).unwrap_or_default();
    items.into_iter().enumerate().filter(|(_, item)| can_go(item)).collect()
}

/// Whether the rest of a view names a blocked column or an item that is left out, or joins by one. The engine might
/// not fail on that, but find another column of the name, and so give other rows.
pub(crate) fn depends_on_blocked(
    tokens: &Tokens<'_>,
    blocked: &[Blocked<'_>],
    blanked: &[(usize, Range<usize>)],
    excluded: &[Range<usize>],
    relations: &[Arc<Judged>],
) -> bool {
    let holders = |name: &String| {
        relations.iter().filter(|other| other.facts.columns.iter().any(|(column, _)| fold(column) == *name)).count()
    };
    // The other side may be the same table again, or a subquery that gives the name to a column of its own.
    let may_be_on_both_sides = |name: &String| {
        let uses = blocked.iter().filter(|(_, column)| column == name).count();
        let is_given = |at: usize| tokens.name(at) == Some(name) && !blanked.iter().any(|(_, item)| item.contains(&at));
        holders(name) > 1 || uses > 1 || tokens.places().any(is_given)
    };
    let is_relation = |at: usize| {
        let is_named = relations.iter().any(|other| tokens.name(at) == Some(&fold(other.facts.name())));
        is_named && is_in("from join", tokens.word_before(tokens.dotted_name_to(at).start))
    };
    let names_blanked = |at: usize| {
        let is_alone = !tokens.is_label(at) && !tokens.is(at + 1, '.') && tokens.kind(at) != Some(Kind::Text);
        is_alone
            && blanked.iter().any(|(_, item)| tokens.name(at).is_some() && tokens.name(at) == tokens.name(item.end - 1))
    };
    let is_gone = |at: &usize| blanked.iter().map(|(_, item)| item).chain(excluded).any(|places| places.contains(at));
    let mut rest = tokens.places().filter(|at| !is_gone(at) && !is_relation(*at));
    rest.any(|at| match tokens.word(at) {
        "natural" => blocked.iter().any(|(_, column)| may_be_on_both_sides(column)),
        _ => names_blocked(tokens, at, blocked) || names_blanked(at),
    })
}

/// None if an item could have a say in which rows there are, as under `DISTINCT` or `ORDER BY 2`.
fn select_list(tokens: &Tokens<'_>) -> Option<Vec<Range<usize>>> {
    let level: Vec<_> = tokens.level_from(0).collect();
    let is_keyword = |at: usize, words: &str| is_in(words, tokens.word(at)) && !tokens.is_label(at);
    let select = level.iter().copied().find(|at| is_keyword(*at, "select"))?;
    let from = level
        .iter()
        .copied()
        .find(|at| *at > select && is_keyword(*at, "from") && tokens.word_before(*at) != "distinct")?;
    let is_by_place = |at: usize| {
        let starts_item = tokens.word_before(at) == "by" || tokens.follows(at, ',');
        at > from && starts_item && (tokens.kind(at) == Some(Kind::Number) || tokens.word(at) == "all")
    };
    if is_keyword(select + 1, "all distinct distinctrow")
        || level.iter().any(|at| is_keyword(*at, "except intersect union") || is_by_place(*at))
    {
        return None;
    }
    let commas = level.iter().copied().filter(|at| (select..from).contains(at) && tokens.is(*at, ','));
    let bounds: Vec<_> = [select].into_iter().chain(commas).chain([from]).collect();
    Some(bounds.windows(2).map(|pair| pair[0] + 1..pair[1]).collect())
}

/// Whether the view compares whole rows or takes columns by their place, so that it uses a blocked one without naming it.
pub(crate) fn needs_whole_rows(
    tokens: &Tokens<'_>,
    tree: &Tree,
    blocked: &[Blocked<'_>],
    relations: &[Arc<Judged>],
) -> bool {
    if blocked.is_empty() {
        return false;
    }
    let is_table = |at: usize| blocked.iter().any(|(called, _)| tokens.name(at) == Some(called));
    let is_column = |at: usize| {
        let mut columns = relations.iter().flat_map(|other| &other.facts.columns);
        columns.any(|(column, _)| tokens.name(at) == Some(&fold(column)))
    };
    let names_row = tree.lone_names.iter().any(|at| is_table(*at) && !is_column(*at));
    // As in `count(DISTINCT t.*)`, where it is not an item of the select list.
    let has_row_as_value =
        |at: usize| tokens.is(at, '*') && tokens.follows(at, '.') && is_table(at - 2) && !is_star(tokens, at);
    // As in `cityHash64(*)`.
    let is_argument = |at: usize| {
        let is_counted = tokens.follows(at, '(') && is_in("columns count", tokens.word(at.wrapping_sub(2)));
        tokens.is(at, '*')
            && !is_counted
            && (tokens.follows(at, '(') || (tokens.follows(at, ',') && tokens.is(at + 1, ')')))
    };
    if names_row || tokens.places().any(|at| has_row_as_value(at) || is_argument(at)) {
        return true;
    }
    match star_use(tokens) {
        StarUse::ByName => false,
        StarUse::Stacked => relations.iter().any(|other| column_names(other) != column_names(&relations[0])),
        StarUse::Whole => true,
    }
}

/// All of a relation's columns, and the blocked ones.
fn column_names(judged: &Judged) -> (Vec<&String>, &[String]) {
    (judged.facts.columns.iter().map(|(name, _)| name).collect(), &judged.relation.blocked)
}

/// Whether this is a `*` in a select list.
pub(crate) fn is_star(tokens: &Tokens<'_>, at: usize) -> bool {
    tokens.is(at, '*')
        && (tokens.is(at + 1, ',') || is_in("apply except exclude from rename replace", tokens.word(at + 1)))
}

/// Takes the blocked columns out of each `* EXCLUDE (...)`, since the stand-ins lack them. Returns the places of the lists.
pub(crate) fn shorten_exclusions(tokens: &Tokens<'_>, blocked: &[Blocked<'_>], edits: &mut Edits) -> Vec<Range<usize>> {
    let mut lists = Vec::new();
    for keyword in tokens.places().filter(|at| tokens.follows(*at, '*') && is_in("except exclude", tokens.word(*at))) {
        let has_brackets = tokens.is(keyword + 1, '(');
        let end = if has_brackets { tokens.after_brackets(keyword + 1) } else { keyword + 2 };
        let (mut kept, mut dropped) = (Vec::new(), 0);
        for last in (keyword + 1..end).filter(|at| tokens.name(*at).is_some() && !tokens.is(at + 1, '.')) {
            if names_blocked(tokens, last, blocked) {
                dropped += 1;
            } else {
                kept.push(tokens.written(tokens.dotted_name_to(last)));
            }
        }
        if dropped > 0 {
            let rest = format!("{} ({})", tokens.word(keyword), kept.join(", "));
            edits.replace(keyword..end, if kept.is_empty() { String::new() } else { rest });
            lists.push(keyword..end);
        }
    }
    lists
}

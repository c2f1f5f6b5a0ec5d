//! What sqlparser's syntax tree says of a statement, in terms of the places of its tokens.
//!
//! sqlparser is given our own lexer's tokens, so the two cannot disagree on where a string or a comment ends.

mod select;
mod stars;

use std::ops::{ControlFlow, Range};

use sqlparser::ast::{
    BinaryOperator, Expr, Ident, ObjectName, Query, Select, SelectFlavor, Statement, TableFactor, Visit, Visitor,
};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Span, Token as Their, TokenWithSpan, Tokenizer, Whitespace};

pub use self::select::{Comparison, Grouping, Operand};
pub use self::stars::{StarUse, star_use};
use crate::catalog::Account;
use crate::dialect::{Brackets, Case, Grammar};
use crate::guard::size;
use crate::{Kind, Tokens, fold, is_in};

/// The parts of a statement that the guard and the policy need.
#[derive(Default)]
pub struct Tree {
    /// Each name that stands where a table does.
    pub tables: Vec<TableUse>,
    /// The place of each name that a `WITH` defines.
    pub defined: Vec<usize>,
    /// The place of each alias of a subquery.
    pub subquery_aliases: Vec<usize>,
    /// The functions that stand where a table does, folded.
    pub table_functions: Vec<String>,
    /// The last part of the name of every other function that is called.
    pub calls: Vec<usize>,
    /// The names that stand alone as a value.
    pub lone_names: Vec<usize>,
    /// How many of the `*` multiply.
    pub products: usize,
    /// Whether some query has no list of columns, as in `FROM t`.
    pub selects_all: bool,
    /// Whether it is more than a query.
    pub writes: bool,
}

/// A name that stands where a table does.
#[derive(Default)]
pub struct TableUse {
    /// Its parts and the dots between them.
    pub places: Range<usize>,
    /// The place of its alias.
    pub alias: Option<usize>,
    /// Whether it means a query of a `WITH`.
    pub is_defined: bool,
    /// Whether it is joined in the usual ways, and keeps its columns' names.
    pub is_plain: bool,
    /// What its `WHERE` asks of every row, if its rows could as well be picked before any join.
    pub comparisons: Vec<Comparison>,
    /// Its query's `GROUP BY`.
    pub grouping: Option<Grouping>,
}

impl Tree {
    /// None if no grammar of the dialect reads the statement.
    pub fn of(tokens: &Tokens<'_>) -> Option<Self> {
        // sqlparser does not say where the name in `TABLE t` is, and takes `ONLY t` and `(SUMMARIZE t)` for a table
        // and its alias.
        let is_query = is_in("select with values from table", tokens.word(tokens.after_explain())) || tokens.is(0, '(');
        let is_odd = |at: usize| match tokens.word(at) {
            _ if tokens.is_label(at) => false,
            "table" => is_query && !tokens.is(at + 1, '('),
            "describe" | "show" | "summarize" => tokens.follows(at, '('),
            "only" => is_in("from join", tokens.word_before(at)) || tokens.follows(at, ',') || tokens.follows(at, '('),
            _ => false,
        };
        if tokens.places().any(is_odd) {
            return None;
        }
        let statement = statement(tokens)?;
        let mut reader =
            Reader { tokens, tree: Self::default(), scopes: Vec::new(), called: None, selects: Vec::new() };
        statement.visit(&mut reader).continue_value()?;
        let Reader { mut tree, selects, .. } = reader;
        for found in selects {
            if let Some(table) = tree.tables.iter_mut().find(|table| table.places.start == found.places.start) {
                table.is_plain = found.is_plain;
                table.comparisons = found.comparisons;
                table.grouping = found.grouping;
            }
        }
        tree.writes = first_write(&statement).is_some();
        Some(tree)
    }

    /// The same facts as an engine's parser gives.
    pub fn account(&self, tokens: &Tokens<'_>) -> Account {
        Account {
            tables: self.tables.iter().map(|table| tokens.table_name(table.places.clone())).collect(),
            table_functions: self.table_functions.clone(),
            functions: self.calls.iter().filter_map(|at| tokens.name(*at)).map(Into::into).collect(),
            writes: self.writes,
        }
    }
}

/// sqlparser's own tree, by the first of the dialect's grammars that reads the statement.
pub fn statement(tokens: &Tokens<'_>) -> Option<Statement> {
    (tokens.dialect.grammars)().iter().find_map(|grammar| parse(tokens, *grammar))
}

fn parse(tokens: &Tokens<'_>, grammar: Grammar) -> Option<Statement> {
    let theirs = their_tokens(tokens, grammar)?;
    size::check_depth(&theirs, 0, usize::MAX).ok()?;
    let mut parser = Parser::new(grammar).with_recursion_limit(size::MAX_RECURSION).with_tokens_with_locations(theirs);
    let statement = parser.parse_statement().ok()?;
    (parser.peek_token().token == Their::EOF).then_some(statement)
}

/// Each token's column is its place, counted from 1.
fn their_tokens(tokens: &Tokens<'_>, grammar: Grammar) -> Option<Vec<TokenWithSpan>> {
    let all = tokens.all();
    let mut theirs = Vec::new();
    let mut at = 0;
    let is_operator = |at: usize| matches!(all[at].kind, Kind::Symbol(mark) if !"()[],.".contains(mark));
    while let Some(token) = all.get(at) {
        let location = Location::new(1, at as u64 + 1);
        let mut push = |token| theirs.push(TokenWithSpan::new(token, Span::new(location, location)));
        if at > 0 && all[at - 1].span.end < token.span.start {
            push(Their::Whitespace(Whitespace::Space));
        }
        let mut end = at + 1;
        match token.kind {
            // sqlparser would take it for an alias, or fail.
            Kind::Word if tokens.is_table_modifier(at) => {}
            Kind::Word if is_character_set_of_cast(tokens, at) => end = at + 2,
            Kind::Word => push(Their::make_word(&token.value, None)),
            Kind::Quoted => push(Their::make_word(&token.value, Some('"'))),
            // sqlparser does not say where a string stands, even one that names a table.
            Kind::Text if tokens.dialect.lexis.strings_can_be_names && is_in("from join", tokens.word_before(at)) => {
                push(Their::make_word(&token.value, Some('"')))
            }
            Kind::Text => push(Their::SingleQuotedString(token.value.clone())),
            Kind::Number => push(Their::Number(token.value.clone(), false)),
            Kind::Placeholder(None) if tokens.dialect.lexis.question_mark_is_operator => push(Their::Arrow),
            Kind::Placeholder(_) => push(Their::Placeholder(token.value.clone())),
            Kind::Symbol('[') if tokens.dialect.lexis.brackets == Brackets::Either && !is_subscript(tokens, at) => {
                end = (at..all.len()).find(|place| tokens.is(*place, ']'))? + 1;
                push(Their::make_word(tokens.written(at + 1..end - 1), Some('"')))
            }
            // Its own tokenizer knows which marks make one operator.
            Kind::Symbol(_) => {
                while is_operator(at)
                    && end < all.len()
                    && is_operator(end)
                    && all[end - 1].span.end == all[end].span.start
                {
                    end += 1;
                }
                for operator in Tokenizer::new(grammar, tokens.written(at..end)).tokenize().ok()? {
                    // It would take `#` or `//` for a comment.
                    if matches!(operator, Their::Whitespace(_)) {
                        return None;
                    }
                    push(operator);
                }
            }
        }
        at = end;
    }
    Some(theirs)
}

/// MySQL spells each cast to text in a view as `CAST(x AS CHAR CHARSET utf8mb4)`, which sqlparser cannot read.
fn is_character_set_of_cast(tokens: &Tokens<'_>, at: usize) -> bool {
    let has_length = tokens.follows(at, ')') && tokens.word(at.wrapping_sub(4)) == "char";
    let follows_type = tokens.word_before(at) == "char" || has_length;
    tokens.word(at) == "charset" && follows_type && tokens.kind(at + 1) == Some(Kind::Word) && tokens.is(at + 2, ')')
}

/// As in `list[1]`, and unlike SQL Server's `SELECT [a name]`.
fn is_subscript(tokens: &Tokens<'_>, at: usize) -> bool {
    let touches = at > 0 && tokens.all()[at - 1].span.end == tokens.all()[at].span.start;
    touches && (tokens.name(at - 1).is_some() || tokens.follows(at, ')') || tokens.follows(at, ']'))
}

fn place(name: &Ident) -> Option<usize> {
    (name.span.start.column as usize).checked_sub(1)
}

fn places(name: &ObjectName) -> Option<Range<usize>> {
    Some(place(name.0.first()?.as_ident()?)?..place(name.0.last()?.as_ident()?)? + 1)
}

/// It breaks off at a name that it cannot place, so that there is no tree at all.
struct Reader<'a> {
    tokens: &'a Tokens<'a>,
    tree: Tree,
    /// For each open query: the places of the names that its `WITH` defines, and from where each can be used.
    scopes: Vec<Vec<(usize, usize)>>,
    /// Where the table function starts whose name is visited next.
    called: Option<usize>,
    selects: Vec<TableUse>,
}

fn or_stop(outcome: Option<()>) -> ControlFlow<()> {
    outcome.map_or(ControlFlow::Break(()), ControlFlow::Continue)
}

impl Reader<'_> {
    fn add_table(&mut self, name: &ObjectName) -> Option<&mut TableUse> {
        let places = places(name).filter(|places| places.len() == 2 * name.0.len() - 1)?;
        let all = self.tokens.all();
        let is_same = |defined: usize| match self.tokens.dialect.case {
            Case::Ignored => all[defined].value.eq_ignore_ascii_case(&all[places.start].value),
            Case::UpToServer => all[defined].folded == all[places.start].folded,
            Case::FoldedDown | Case::Kept => all[defined].value == all[places.start].value,
        };
        let is_defined = places.len() == 1
            && self.scopes.iter().flatten().any(|(defined, from)| *from <= places.start && is_same(*defined));
        if self.tree.tables.last().is_none_or(|last| last.places != places) {
            self.tree.tables.push(TableUse { places, is_defined, ..TableUse::default() });
        }
        self.tree.tables.last_mut()
    }

    fn add_table_function(&mut self, name: &ObjectName) -> Option<()> {
        let places = places(name)?;
        self.called = Some(places.start);
        self.tree.table_functions.push(fold(&self.tokens.parts(places).join(".")));
        Some(())
    }

    /// sqlparser takes the first word of a join that it does not know, such as `PASTE JOIN`, for the alias before it.
    fn has_join_for_alias(&self, factor: &TableFactor) -> bool {
        use TableFactor::*;
        let (Table { alias, .. }
        | Derived { alias, .. }
        | Function { alias, .. }
        | TableFunction { alias, .. }
        | UNNEST { alias, .. }
        | NestedJoin { alias, .. }
        | Pivot { alias, .. }
        | Unpivot { alias, .. }) = factor
        else {
            return false;
        };
        let Some(at) = alias.as_ref().and_then(|alias| place(&alias.name)) else { return false };
        is_in("all anti any array asof global local paste positional semi", self.tokens.word(at))
            && !self.tokens.is_label(at)
            && is_in("all anti any asof full inner join left right semi", self.tokens.word(at + 1))
    }

    fn add_factor(&mut self, factor: &TableFactor) -> Option<()> {
        if self.has_join_for_alias(factor) {
            return None;
        }
        match factor {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => {
                self.add_table_function(name)?
            }
            TableFactor::Table { name, alias: Some(alias), .. } => {
                self.add_table(name)?.alias = Some(place(&alias.name)?)
            }
            TableFactor::Derived { alias: Some(alias), .. } => self.tree.subquery_aliases.extend(place(&alias.name)),
            TableFactor::TableFunction { expr: Expr::Function(function), .. } => {
                self.add_table_function(&function.name)?
            }
            TableFactor::TableFunction { .. } | TableFactor::SemanticView { .. } => return None,
            _ => {}
        }
        Some(())
    }

    fn open_query(&mut self, query: &Query) -> Option<()> {
        let mut scope = Vec::new();
        for (with, defined) in query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |cte| (with, cte))) {
            let is_recursive = with.recursive || self.tokens.dialect.spelling.with_is_always_recursive;
            let usable_from = if is_recursive { 0 } else { defined.closing_paren_token.0.span.end.column as usize };
            scope.push((place(&defined.alias.name)?, usable_from));
        }
        self.tree.defined.extend(scope.iter().map(|(at, _)| *at));
        self.scopes.push(scope);
        Some(())
    }
}

impl Visitor for Reader<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        or_stop(self.open_query(query))
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.tree.selects_all |= select.projection.is_empty() || select.flavor == SelectFlavor::FromFirstNoSelect;
        self.selects.extend(select::direct_tables(self.tokens, select));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        or_stop(self.add_factor(factor))
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        let is_function = self.called.is_some() && self.called == places(name).map(|places| places.start);
        if is_function { ControlFlow::Continue(()) } else { or_stop(self.add_table(name).map(drop)) }
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        match expression {
            Expr::Function(function) => self.tree.calls.extend(places(&function.name).map(|places| places.end - 1)),
            Expr::Identifier(name) => self.tree.lone_names.extend(place(name)),
            Expr::BinaryOp { op: BinaryOperator::Multiply, .. } => self.tree.products += 1,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Call(function) => or_stop(self.add_table_function(&function.name)),
            _ => ControlFlow::Continue(()),
        }
    }
}

/// The name of the first write in a statement, however deep.
pub(crate) fn first_write(statement: &Statement) -> Option<&'static str> {
    statement.visit(&mut FindWrite).break_value()
}

struct FindWrite;

impl Visitor for FindWrite {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Self::Break> {
        use Statement::*;
        match statement {
            // The statement inside an EXPLAIN is visited next. Pragmas and calls are judged by their names.
            Query(_) | Explain { .. } | ExplainTable { .. } | Pragma { .. } | Call(_) => ControlFlow::Continue(()),
            ShowCatalogs { .. } | ShowDatabases { .. } | ShowSchemas { .. } | ShowTables { .. } | ShowViews { .. } => {
                ControlFlow::Continue(())
            }
            ShowColumns { .. } | ShowFunctions { .. } | ShowCreate { .. } | ShowVariable { .. } => {
                ControlFlow::Continue(())
            }
            Insert(_) => ControlFlow::Break("INSERT"),
            Update { .. } => ControlFlow::Break("UPDATE"),
            Delete(_) => ControlFlow::Break("DELETE"),
            _ => ControlFlow::Break("this statement"),
        }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        if select.into.is_some() { ControlFlow::Break("SELECT INTO") } else { ControlFlow::Continue(()) }
    }
}

//! DataFusion. On data files the host holds every wall, so `reach` and `policy` are for its Flight SQL servers.
//! It parses with sqlparser too. See "SQL Reference" in its manual.

use sqlparser::dialect::GenericDialect;

use super::*;

/// DataFusion's SQL.
pub static DATAFUSION: Dialect = Dialect {
    name: "datafusion",
    grammars: || &[&GenericDialect {}],
    script_grammar: || &GenericDialect {},
    case: Case::UpToServer,
    lexis: Lexis {
        is_settled: false,
        backslash_in_strings: Backslash::Plain,
        settings_may_change_backslash: true,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Name,
        backticks: Backticks::Name,
        brackets: Brackets::Subscript,
        dollar_quotes: true,
        dollar_in_names: true,
        string_prefixes: "b n x",
        number_suffixes: "",
        strings_can_be_names: true,
        names_are_cut_at: None,
        line_comments: LineComments::Dashes,
        nests_comments: true,
        code_comments: &["/*!", "/*M!"],
        refused_marks: &[],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: false,
        string: plain_string,
        bytes: |digits| format!("x'{digits}'"),
        moment: standard_moment,
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("random() * {rows} < 1")),
        types_vary: false,
        foreign_syntax: "rownum top",
    },
    statements: Statements {
        reads: "desc describe from select show values with",
        writes: "alter comment create delete drop insert merge truncate update",
        plain_objects: "index schema table unique view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: false,
        harmless: "",
        describing: "file_row_index input_file_*",
        harmful: "",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "generate_series range unnest",
        describing_table_functions: "",
        parser: Parser::Ours,
        file_reader: reader_of_quoted_path,
        file_advice: "",
        system_names: "",
        schema_tables: "information_schema.columns information_schema.schemata information_schema.tables",
        describing_tables: "",
        functions_query: None,
        check: |_, _, _| Ok(()),
    },
    catalog: None,
    policy: Some(Protection {
        relations_query: None,
        listing_tells_views: true,
        ties_queries: &[],
        statistics: "",
        shows: "columns tables",
        with_hides_tables: true,
        aliases_hide_tables: false,
        with_precedes_brackets: true,
        with_starts_writes: false,
        with_names_columns: true,
        table_modifier: None,
        keeps_inner_order: "",
        types_of_query: None,
        groups_by_key: false,
        merged: |select| format!("({select})"),
        gated: Some(gated),
        tried: None,
        filter_types: "",
        own_write_errors: None,
        functions_are_macros: false,
        claim_as_text: None,
        empty_value: |_| "NULL".into(),
        sort_key: |column, _| column.into(),
        tie_breaker: |_, _| None,
        whole_types: "int16 int32 int64 int8",
        text_types: "largeutf8 utf8 utf8view",
        parsed_types: "",
        exact_types: "",
        masks: Masks {
            text_type: "VARCHAR",
            as_text: |value| format!("CAST({value} AS VARCHAR)"),
            bytes_as_text: None,
            after_stars: |text| format!("'***' || {text}"),
            last_four: |text| format!("right({text}, CASE WHEN length({text}) > 4 THEN 4 ELSE 0 END)"),
            domain: |text| format!("regexp_match({text}, '(@[{DOMAIN_LETTERS}]*$|$)')[1]"),
            like_column: |mask, _, _| mask.into(),
            hash: None,
        },
        // A plan shows the sizes of files.
        explain: None,
    }),
    traps: Traps { division: Division::Truncates, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &["invalid function "],
        ambiguous: &["ambiguous reference to unqualified field "],
        table: &[": table '"],
        column: &["no field named "],
        overloaded: "",
        label: &[],
        unrelated: &[],
        syntax: &["syntax", "expected", "error: top"],
        suggestions: &["Did you mean"],
        echoes: &[],
    },
};

/// No condition or limit moves past a window, which also sorts the rows. A `LIMIT` would stop conditions too, but ROAPI
/// then loses the query's own limits and offsets. It fails on `DISTINCT` if it knows the order, which the `CASE` hides.
fn gated(gate: &Gate<'_>) -> String {
    let rows = sorted_rows(&Gate { order: &[], ..*gate });
    let order = if gate.order.is_empty() { String::new() } else { format!("ORDER BY {}", gate.order.join(", ")) };
    let placed = format!("SELECT *, row_number() OVER ({order}) AS sqlmoat_place FROM ({rows}) AS kept");
    let names = gate.columns.iter().map(|column| &column.name);
    let values: Vec<_> = names.map(|name| format!("CASE WHEN sqlmoat_place > 0 THEN {name} END AS {name}")).collect();
    format!("(SELECT {} FROM ({placed}) AS placed WHERE sqlmoat_place > 0)", values.join(", "))
}

//! SQLite. In our own process the host holds every wall, so `reach` and `policy` are for SQLite behind SQLPad.
//! See "SQL As Understood By SQLite".

use sqlparser::dialect::SQLiteDialect;

use super::*;

/// SQLite's SQL.
pub static SQLITE: Dialect = Dialect {
    name: "sqlite",
    grammars: || &[&SQLiteDialect {}],
    script_grammar: || &SQLiteDialect {},
    case: Case::Ignored,
    lexis: Lexis {
        is_settled: true,
        backslash_in_strings: Backslash::Plain,
        settings_may_change_backslash: false,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Name,
        backticks: Backticks::Name,
        brackets: Brackets::Name,
        dollar_quotes: false,
        dollar_in_names: true,
        string_prefixes: "x",
        number_suffixes: "",
        strings_can_be_names: true,
        names_are_cut_at: None,
        line_comments: LineComments::Dashes,
        nests_comments: false,
        code_comments: &[],
        // These start a name that may run on through brackets and quotes.
        refused_marks: &[('@', NAMED_PLACEHOLDER), (':', NAMED_PLACEHOLDER), ('#', NAMED_PLACEHOLDER)],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: false,
        string: plain_string,
        bytes: |digits| format!("x'{digits}'"),
        moment: |_, text| format!("'{text}'"),
        explain: "EXPLAIN QUERY PLAN",
        plan_is_tree: true,
        has_limit: true,
        with_is_always_recursive: true,
        one_row_in: Some(|rows| format!("random() % {rows} = 0")),
        types_vary: true,
        foreign_syntax: ":: extract fetch ilike interval left position right rlike rownum top within",
    },
    statements: Statements {
        reads: "pragma select values with",
        writes: "alter create delete drop insert replace update",
        plain_objects: "index table unique view",
        pragmas: "foreign_key_list index_info index_list index_xinfo table_info table_list table_xinfo",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: false,
        harmless: "",
        describing: "changes last_insert_rowid rtreecheck sqlite_offset total_changes",
        harmful: "edit fts3_tokenizer load_extension readfile writefile",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "generate_series json_each json_tree pragma_foreign_key_list pragma_index_* pragma_table_*",
        describing_table_functions: "",
        parser: Parser::Ours,
        file_reader: |_| None,
        file_advice: "",
        system_names: "",
        schema_tables: "main.sqlite_master main.sqlite_schema",
        describing_tables: "",
        functions_query: None,
        check,
    },
    catalog: None,
    policy: Some(Protection {
        relations_query: Some(RELATIONS),
        listing_tells_views: false,
        ties_queries: &[],
        statistics: "rootpage",
        shows: "",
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
        filter_types: "*",
        own_write_errors: None,
        functions_are_macros: false,
        claim_as_text: None,
        empty_value: |_| "NULL".into(),
        sort_key: |column, _| column.into(),
        tie_breaker: |column, _| Some(format!("quote({column})")),
        whole_types: "*",
        text_types: "*",
        parsed_types: "",
        exact_types: "",
        masks: Masks {
            text_type: "TEXT",
            as_text: |value| format!("CAST({value} AS TEXT)"),
            bytes_as_text: None,
            after_stars: |text| format!("'***' || {text}"),
            last_four: |text| format!("substr({text}, -4, 4 * (length({text}) > 4))"),
            // Trimming every character but `@` from the right leaves all up to the last one.
            domain: |text| {
                let tail = format!("substr({text}, length(rtrim({text}, replace({text}, '@', ''))))");
                format!(
                    "substr({tail}, 1, length({text}) * ({tail} GLOB '@*' AND {tail} NOT GLOB '@*[^{DOMAIN_LETTERS}]*'))"
                )
            },
            like_column: |mask, _, _| mask.into(),
            hash: None,
        },
        explain: None,
    }),
    traps: Traps { division: Division::Truncates, casts_dates_to_numbers: true },
    errors: ErrorSigns {
        function: &["no such function: "],
        ambiguous: &["ambiguous column name: "],
        table: &["no such table: "],
        column: &["no such column: "],
        overloaded: "",
        label: &[],
        unrelated: &[],
        syntax: &["syntax", "unrecognized token"],
        suggestions: &[],
        echoes: &[],
    },
};

const NAMED_PLACEHOLDER: &str = "a placeholder that is neither ? nor $n";

/// These are tables that no catalog lists, and that need no brackets.
fn check(tokens: &crate::Tokens<'_>, guard: &crate::guard::Guard, _: crate::guard::Intent) -> crate::Result<()> {
    const REACHING: &str = "fsdir pragma_* sqlite_dbpage sqlite_stmt zipfile";
    const MEASURING: &str = "bytecode dbstat tables_used";
    for name in tokens.places().filter_map(|at| tokens.name(at)) {
        let is_refused = crate::is_in(REACHING, name) || (guard.safe.is_some() && crate::is_in(MEASURING, name));
        if is_refused && !crate::is_in(SQLITE.reach.plain_table_functions, name) && !guard.lifts(name) {
            crate::refuse!(Unsafe, "{name} may read or change more than the tables. The operator can allow it by name");
        }
    }
    Ok(())
}

/// With OFFSET a subquery is never flattened, and with LIMIT no condition is pushed into it. A recursive query is taken
/// for billions of rows, so the last limit fixes the estimate by which joins are ordered.
fn gated(gate: &Gate<'_>) -> String {
    const ONE_ROW: &str = "(WITH RECURSIVE sqlmoat_one(n) AS (SELECT 1 UNION ALL SELECT 1 FROM sqlmoat_one WHERE 0) SELECT n FROM sqlmoat_one)";
    let rows = sorted_rows(gate);
    if gate.is_lookup {
        return format!("({rows} LIMIT 1 OFFSET 0)");
    }
    format!(
        "(SELECT kept.* FROM {ONE_ROW} CROSS JOIN {ONE_ROW} CROSS JOIN ({rows} LIMIT -1 OFFSET 0) AS kept \
         LIMIT 2147483647 OFFSET 0)"
    )
}

/// A virtual table keeps its rows in tables that start with its name. A generated column counts as made from all
/// that the table's SQL names, and every index holds the row's key, so each can give the rows' order.
const RELATIONS: &str = "WITH own AS (
        SELECT name, type, sql, rootpage FROM sqlite_master WHERE type IN ('table', 'view')
        UNION ALL VALUES ('sqlite_master', 'table', '', 1), ('sqlite_schema', 'table', '', 1)
    ), named AS (SELECT * FROM own WHERE lower(name) IN ({names}))
    SELECT NULL AS catalog, 'main' AS schema, name, fact, a, b FROM (
        SELECT name, CASE WHEN name LIKE 'sqlite^_%' ESCAPE '^' THEN 'system' WHEN type = 'view' THEN 'view'
            WHEN EXISTS (SELECT 1 FROM own v WHERE v.type = 'table' AND v.rootpage = 0 AND instr(named.name || '_', v.name || '_') = 1)
            THEN 'opaque' ELSE 'table' END AS fact, '1' AS a, sql AS b, -1 AS place FROM named
        UNION ALL SELECT named.name, 'column', c.name, c.type, cid FROM named, pragma_table_xinfo(named.name) c WHERE hidden <> 1
        UNION ALL SELECT named.name, 'derived', c.name, sql, 0 FROM named, pragma_table_xinfo(named.name) c WHERE hidden > 1
        UNION ALL SELECT named.name, 'stored by', c.name, '', 0 FROM named, pragma_table_xinfo(named.name) c WHERE pk
        UNION ALL SELECT named.name, 'stored by', coalesce(c.name, sql), '', 0
        FROM named, pragma_index_list(named.name) i, pragma_index_info(i.name) c
    ) ORDER BY place";

//! Spark SQL, as Sail and other Flight SQL servers speak it. See "SQL Reference" in Spark's manual.

use sqlparser::dialect::{DatabricksDialect, GenericDialect, HiveDialect, SparkSqlDialect};

use super::*;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens, is_in, refuse};

/// Spark's SQL.
pub static SPARK: Dialect = Dialect {
    name: "spark",
    grammars: || &[&SparkSqlDialect {}, &DatabricksDialect {}, &HiveDialect {}],
    script_grammar: || &GenericDialect {},
    case: Case::Ignored,
    lexis: Lexis {
        is_settled: false,
        backslash_in_strings: Backslash::Escapes,
        settings_may_change_backslash: true,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Text,
        backticks: Backticks::Name,
        brackets: Brackets::Subscript,
        dollar_quotes: false,
        dollar_in_names: true,
        string_prefixes: "r x",
        number_suffixes: "bd d f l s y",
        // A setting makes names of what is in double quotes.
        strings_can_be_names: true,
        names_are_cut_at: None,
        line_comments: LineComments::Dashes,
        nests_comments: true,
        code_comments: &["/*!", "/*M!"],
        refused_marks: &[],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "`",
        backslash_escapes_names: false,
        // Two quotes in a row would end one string and start another.
        string: |text| Some(format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))),
        bytes: |digits| format!("x'{digits}'"),
        moment: standard_moment,
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("rand() * {rows} < 1")),
        types_vary: false,
        foreign_syntax: "rownum top",
    },
    statements: Statements {
        reads: "desc describe from select show table values with",
        writes: "alter comment create delete drop insert merge truncate update",
        plain_objects: "index schema table view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: false,
        // Its catalog does not say which functions users defined.
        harmless: "abs array avg ceil concat concat_ws count date_add date_format date_sub date_trunc datediff day \
            dense_rank explode first floor if ifnull lag last lead left length ln lower ltrim max median min month ntile \
            percentile pow range rank replace right round row_number rtrim size split sqrt stddev substr sum to_date \
            upper year",
        describing: "",
        harmful: "identifier java_method reflect try_reflect",
        unlisted: Unlisted::Telling,
        plain_table_functions: "explode explode_outer inline inline_outer json_tuple posexplode posexplode_outer range \
            stack unnest",
        describing_table_functions: "",
        parser: Parser::Ours,
        file_reader,
        file_advice: "",
        system_names: "",
        schema_tables: "",
        describing_tables: "",
        functions_query: None,
        check,
    },
    catalog: None,
    policy: Some(Protection {
        relations_query: None,
        listing_tells_views: false,
        ties_queries: &[],
        statistics: "",
        shows: "catalogs databases schemas tables",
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
        // Its LIMIT takes only 32 bits.
        gated: None,
        tried: None,
        filter_types: "",
        own_write_errors: None,
        functions_are_macros: false,
        claim_as_text: None,
        empty_value: |_| "NULL".into(),
        sort_key: |column, _| column.into(),
        tie_breaker: |_, _| None,
        whole_types: "",
        text_types: "",
        parsed_types: "",
        exact_types: "",
        masks: Masks {
            text_type: "STRING",
            as_text: |value| format!("CAST({value} AS STRING)"),
            bytes_as_text: None,
            after_stars: |text| format!("concat('***', {text})"),
            last_four: |text| format!("right({text}, CASE WHEN length({text}) > 4 THEN 4 ELSE 0 END)"),
            domain: |text| format!(r"regexp_extract({text}, '@[{DOMAIN_LETTERS}]*\\z', 0)"),
            like_column: |mask, _, _| mask.into(),
            hash: None,
        },
        explain: None,
    }),
    traps: Traps { division: Division::Exact, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &["unknown function: ", "invalid function "],
        ambiguous: &["ambiguous reference to unqualified field "],
        table: &[": table '"],
        column: &["no field named "],
        overloaded: "",
        label: &[],
        unrelated: &[],
        syntax: &["syntax", "expected"],
        suggestions: &["Did you mean"],
        echoes: &[" at line ", "== SQL"],
    },
};

/// ``parquet.`/data/x` `` reads a file.
fn file_reader(parts: &[String]) -> Option<&'static str> {
    const FORMATS: &str =
        "arrow avro binary binaryfile csv delta hudi iceberg image jdbc json libsvm orc parquet text xml";
    match parts {
        [format, _] if is_in(FORMATS, format) => Some(reader_by_ending(format).unwrap_or(OTHER_READER)),
        _ => reader_of_quoted_path(parts),
    }
}

fn check(tokens: &Tokens<'_>, _: &Guard, _: Intent) -> Result<()> {
    if tokens.places().any(|at| tokens.word(at) == "using" && tokens.text(at + 1).is_some()) {
        refuse!(Unsafe, "USING a script runs a program on the server");
    }
    Ok(())
}

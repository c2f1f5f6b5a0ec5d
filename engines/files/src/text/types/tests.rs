use arrow_cast::display::array_value_to_string;

use super::*;
use crate::format::Format;
use crate::options::FileOptions;

/// The type and the values that a CSV column gets, with `|` between its cells.
fn read(column: &str) -> String {
    let cells: Vec<_> = column.split('|').map(Some).collect();
    let rules = Rules::for_format(FileOptions::default(), Format::Csv);
    let array = rules.any_leaf().read(&cells, &rules, |_| String::new()).unwrap();
    let values: Vec<_> = (0..array.len()).map(|row| array_value_to_string(&array, row).unwrap()).collect();
    format!("{} {}", array.data_type(), values.join("|"))
}

#[test]
fn values_get_the_narrowest_type_that_changes_none() {
    for (column, expected) in [
        ("1|-2| 3 |NA", "Int64 1|-2|3|"),
        ("1|2.5|1e-3|.5|+1.5|−2|-inf", "Float64 1.0|2.5|0.001|0.5|1.5|-2.0|-inf"),
        ("0.30000000000000004|0.10000000000000001", "Float64 0.30000000000000004|0.1"),
        ("1,5|1.234,25|-0,125", "Float64 1.5|1234.25|-0.125"),
        ("1,234.5|2", "Float64 1234.5|2.0"),
        ("1,234|1,234,567", "Int64 1234|1234567"),
        ("1.234|1.234.567", "Int64 1234|1234567"),
        ("1\u{a0}234,5", "Float64 1234.5"),
        ("12345678901234567.80|1", "Decimal128(38, 2) 12345678901234567.80|1.00"),
        ("9007199254740993|0.5", "Decimal128(38, 1) 9007199254740993.0|0.5"),
        ("100000000000000000000", "Decimal128(38, 0) 100000000000000000000"),
        ("TRUE|false", "Boolean true|false"),
        (
            "2024-03-04|2024/3/4|4.3.2024|4 Mar 2024|March 4, 2024|04-MAR-2024",
            &format!("Date32 {}", ["2024-03-04"; 6].join("|")),
        ),
        ("03/04/2024|13/04/2024", "Date32 2024-04-03|2024-04-13"),
        ("03/04/2024|04/13/2024", "Date32 2024-03-04|2024-04-13"),
        ("1969-12-31|4 Sept 2024", "Date32 1969-12-31|2024-09-04"),
        ("2024-03-04|2024-03-10 02:30:00.000007", "Timestamp(µs) 2024-03-04T00:00:00|2024-03-10T02:30:00.000007"),
        ("3/14/2024 12:05 AM|3/14/2024 1:05:09 PM", "Timestamp(µs) 2024-03-14T00:05:00|2024-03-14T13:05:09"),
        (
            "2024-03-04T09:00+09:00|2024-03-04 00:00:00Z",
            "Timestamp(µs, \"UTC\") 2024-03-04T00:00:00Z|2024-03-04T00:00:00Z",
        ),
    ] {
        assert_eq!(read(column), expected);
    }
}

#[test]
fn what_is_ambiguous_or_would_lose_something_stays_text() {
    for column in [
        "01234|56789",
        "+4712345678",
        "12E3",
        "1e999",
        "1,234|5",
        "1,5|2.5",
        "1,23,4",
        "1.2.3",
        &"9".repeat(39),
        "03/04/2024|05/06/2024",
        "13/04/2024|04/13/2024",
        "3/14/24",
        "2024-02-30",
        "2024-03-04 00:00:00.000000001",
        "2024-03-04 00:00|2024-03-04 00:00Z",
        "-é-1-2|é:é|202é-1-01|1 é:1é",
        "yes|no",
    ] {
        assert_eq!(read(column), format!("Utf8 {column}"));
    }
}

#[test]
fn no_text_makes_a_parser_panic() {
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    let pieces = [
        "1",
        "0",
        "12",
        "2024",
        "-",
        "+",
        "−",
        ".",
        ",",
        "/",
        ":",
        " ",
        "T",
        "e",
        "é",
        "Mar",
        "Z",
        "PM",
        "\u{a0}",
        "99999999999",
    ];
    let mut random = rand::rngs::StdRng::seed_from_u64(3);
    let mut texts = std::iter::repeat_with(|| {
        (0..random.random_range(1..10)).map(|_| *pieces.choose(&mut random).unwrap()).collect::<String>()
    });
    assert!(texts.by_ref().take(20_000).filter(|text| looks_like_data(text)).count() > 100);
}

#[test]
fn numbers_left_as_text_name_the_value_to_blame() {
    for (column, blamed) in [
        ("1|2|3|about 4", Some("about 4")),
        ("kg|1|2|3", Some("kg")),
        ("1|#DIV/0!|2|3", Some("#DIV/0!")),
        ("$1,234.50|$2|$3", Some("$1,234.50")),
        ("(3.75)|12 %|4-", Some("(3.75)")),
        ("Oslo|Bergen|7|Bodø|12", None),
        ("01234|12345|23456|34567", None),
    ] {
        let cells: Vec<_> = column.split('|').map(Some).collect();
        let mut leaf = Leaf::new(Kinds::ALL);
        leaf.read(&cells, &Rules::default(), |_| String::new()).unwrap();
        assert_eq!(leaf.misfit.as_ref().map(|(value, _)| value.as_str()), blamed, "{column}");
    }
}

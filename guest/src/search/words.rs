//! Splits names and questions into words, and says how alike two words are.

use sqlmoat_sql::is_in;

/// Words of a question that say nothing about a table.
const FILLERS: &str = "a about across after all along also among an and any are as at be been before being between both but by \
    can could did do does during each either every for from get had has have having he her his how i if in into is it its just \
    list many me more most much my no not of on once only or other our over per please s same she should show so some such \
    table tell than that the their them then there these they this those to under until up us was we were what when where \
    whether which while who whom whose will with within without would you your";

/// Words that say how to work an answer out. They are in names too, but seldom point to a table.
const METHODS: &str = "alphabetical alphabetically ascending average avg based bottom calculate calculated column compare \
    compared compute considering corresponding count decimal define defined descending determine difference different \
    display distinct divided equal exclude excluding fewer fewest find first five following four give given greater greatest \
    high higher highest id identify include including information larger largest last least less lower lowest made max \
    maximum mean median min minimum name number one ordered output overall percent percentage provide ranked ratio \
    respective result return rounded second smallest sort sorted specific sum ten three top total two unique use used using value";

/// Words that people and schemas use for one another.
const SYNONYMS: [&str; 24] = [
    "country nation",
    "city town",
    "film movie",
    "actor cast",
    "doctor physician",
    "store shop branch",
    "customer client buyer",
    "employee staff worker",
    "supplier vendor seller",
    "product item goods",
    "order purchase",
    "revenue sales payment spend",
    "salary wage earn pay",
    "price cost",
    "company organization firm business",
    "manufacturer maker",
    "car vehicle",
    "teacher instructor professor",
    "student pupil",
    "match game",
    "song track",
    "review rating",
    "drug medication medicine",
    "delivery shipment",
];

/// Across camelCase, snake_case and digits.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut end = 0;
    let is_small = |byte: &u8| byte.is_ascii_lowercase() || !byte.is_ascii();
    let run = move |from: usize, is_part: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_part(byte)).count()
    };
    std::iter::from_fn(move || {
        let start = run(end, |byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        let capitals = run(start, u8::is_ascii_uppercase);
        end = match capitals - start {
            _ if bytes.get(start)?.is_ascii_digit() => run(start, u8::is_ascii_digit),
            0 | 1 => capitals + bytes[capitals..].iter().take_while(|byte| is_small(byte)).count(),
            // As in `HTTPLog`.
            _ => capitals - usize::from(bytes.get(capitals).is_some_and(u8::is_ascii_lowercase)),
        };
        Some(&text[start..end])
    })
}

/// What to look for, each word once. Fillers count only if there is nothing else.
pub fn terms(question: &str) -> Vec<String> {
    let words: Vec<_> = split(question).map(str::to_lowercase).collect();
    let has_only_fillers = words.iter().all(|word| is_in(FILLERS, word));
    let mut terms = Vec::<String>::new();
    for (at, word) in words.iter().enumerate() {
        let before = words.get(at.wrapping_sub(1)).map_or("", String::as_str);
        let is_sorting = word == "order" && is_in("alphabetic* ascending chronological descending in", before);
        let is_known = terms.iter().any(|term| singular(term) == singular(word));
        if (has_only_fillers || !is_in(FILLERS, word)) && !is_sorting && !is_known {
            terms.push(word.clone());
        }
    }
    terms
}

/// From 0 to 1: how likely a term is to point to a table.
pub fn importance(term: &str) -> f32 {
    let is_method = is_in(METHODS, term) || term.strip_suffix('s').is_some_and(|one| is_in(METHODS, one));
    // A year may be in a table's name, but a small number is a limit or a value.
    let is_small_number = term.len() < 4 && term.starts_with(char::is_numeric);
    match (is_small_number, is_method) {
        (true, _) => 0.1,
        (_, true) => 0.5,
        _ => 1.0,
    }
}

/// The same for a word's singular and plural.
pub fn singular(word: &str) -> &str {
    match word {
        "people" => "person",
        "children" => "child",
        _ if word.len() <= 3 => word,
        _ if word.ends_with("ss") || word.ends_with("us") => word,
        _ => ["ies", "es", "s", "ie", "e", "y"]
            .iter()
            .find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() > 2))
            .unwrap_or(word),
    }
}

/// The same for `shipped`, `shipping` and `shipments`.
fn root(word: &str) -> &str {
    let word = singular(word);
    let endings = ["ation", "ment", "ing", "ion", "ed", "er"];
    let Some(rest) = endings.iter().find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() > 2)) else {
        return word;
    };
    match rest.as_bytes() {
        [.., before, last] if before == last && b"bgmnpt".contains(last) => &rest[..rest.len() - 1],
        _ => singular(rest),
    }
}

/// From 0 to 1: how surely `word`, of a name, stands for `term`.
pub fn likeness(term: &str, word: &str) -> f32 {
    let wanted = singular(term);
    let found = singular(word);
    if wanted == found {
        1.0
    } else if term.starts_with(char::is_numeric) || word.starts_with(char::is_numeric) {
        0.0
    } else if root(term) == root(word) {
        0.8
    } else if is_part_of_compound(term, word) {
        0.7
    } else if is_near_miss(term, word) || is_near_miss(wanted, found) {
        0.65
    } else if is_short_for(word.strip_suffix('s').unwrap_or(word), term)
        || (wanted.len() > 2 && word.starts_with(wanted))
    {
        0.55
    } else if (wanted.len() > 3 && word.contains(wanted))
        || (found.len() > 3 && wanted.ends_with(found))
        || (!term.is_ascii() && word.contains(term))
    {
        0.45
    } else {
        0.0
    }
}

/// As `country` and `languages` are of `countrylanguage`.
fn is_part_of_compound(term: &str, word: &str) -> bool {
    let wanted = singular(term);
    let found = singular(word);
    wanted.len() > 3 && word.len() >= term.len() + 4 && (found.starts_with(wanted) || found.ends_with(wanted))
}

/// The term run together with each word beside it, in the singular: `pitstop` for both words of "pit stops".
pub fn compounds(term: &str, question: &str) -> Vec<String> {
    let words: Vec<_> = split(question).map(str::to_lowercase).collect();
    let pairs = words.windows(2).filter(|pair| pair.iter().any(|word| word == term));
    pairs.map(|pair| singular(&pair.concat()).to_owned()).collect()
}

/// The other words for a term, each in the singular.
pub fn synonyms(term: &str) -> Vec<&'static str> {
    let words = |list: &'static str| list.split(' ').map(singular);
    let lists =
        SYNONYMS.into_iter().filter(|list| words(list).any(|word| word == singular(term) || word == root(term)));
    lists.flat_map(words).collect()
}

fn is_near_miss(term: &str, word: &str) -> bool {
    let slips = term.len().min(word.len()).saturating_sub(1) / 4;
    slips > 0
        && term.len().abs_diff(word.len()) <= slips
        && term.as_bytes()[0] == word.as_bytes()[0]
        && strsim::osa_distance(term, word) <= slips.min(2)
}

/// As `cust` is for `customer`, and `qty` for `quantity`.
fn is_short_for(short: &str, term: &str) -> bool {
    let mut letters = term.bytes();
    let has_no_vowel = || !short.bytes().skip(1).any(|letter| b"aeiou".contains(&letter));
    short.len() > 2
        && short.as_bytes()[0] == term.as_bytes()[0]
        && (term.starts_with(short) || (has_no_vowel() && short.bytes().all(|letter| letters.any(|own| own == letter))))
}

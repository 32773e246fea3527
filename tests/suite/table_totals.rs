//! Rows of totals in a table: each is refused, and honest rows that happen to be sums are not.

use indoubt::agent::table::{self, TableOptions};
use indoubt::contract::Contract;
use proptest::prelude::*;

use crate::support::*;

const CONTRACT: &str = r#"
systems.pay.url = "http://127.0.0.1:1"
[actions.pay]
system = "pay"
tier = "financial"
write.path = "/"
params = { id = "string", amount = { type = "decimal", money = "EUR" }, note = "string?" }
"#;

const LABELS: [&str; 10] =
    ["Total", "total", "Gesamtsumme", "Итого", "合计", "Σ", "March total", "Total:", "Total (3 rows)", "المجموع"];
const NAMES: [&str; 8] = ["Ann", "Bo", "Carla", "Dmitri", "Eve", "Farid", "Gus", "Hana"];

struct Reader(Contract);

impl Reader {
    fn new() -> Reader {
        Reader(Contract::parse(CONTRACT, "contract").unwrap())
    }

    /// The numbers of the rows that are refused as totals.
    fn totals(&self, text: &str, kept_rows: &[usize]) -> Vec<usize> {
        let options = TableOptions { kept_rows: kept_rows.to_vec(), ..TableOptions::default() };
        let Err(error) = table::read_text(&self.0.actions["pay"].params, &options, text) else { return Vec::new() };
        let number = |cause: &String| {
            assert_has(cause, "looks like a row of totals");
            cause.split([' ', ':']).nth(1).unwrap().parse().unwrap()
        };
        [&error.cause].into_iter().chain(&error.excerpt).filter(|line| line.starts_with("row")).map(number).collect()
    }
}

/// A file from rows that are parted by spaces, in which `~` stands for a space.
fn file(header: &str, rows: &str) -> String {
    format!("{header}\n{}", rows.replace(' ', "\n").replace('~', " "))
}

#[test]
fn a_total_is_refused_in_any_language_and_at_any_place() {
    let reader = Reader::new();
    for label in LABELS {
        for (rows, totals) in [
            ("ch_1,10 ch_2,20 ch_3,5.50 *,35.50", vec![5]),
            ("*,30 ch_1,10 ch_2,20", vec![2]),
            ("ch_1,10 ch_2,20 *,30 ch_3,5", vec![4]),
            ("ch_1,10 *,10 ch_2,20 ch_3,5", vec![3]),
            ("ch_1,10 ch_2,20 *,30 ch_3,5 ch_4,7 *,12 *,42", vec![4, 7, 8]),
            ("*,42 ch_1,10 ch_2,20 *,30 ch_3,5 ch_4,7 *,12", vec![2, 5, 8]),
            ("*,30 ch_1,10 ch_2,20 *,12 ch_3,5 ch_4,7", vec![2, 5]),
            ("ch_1,99  ch_2,10 ch_3,20 *,30", vec![6]),
            ("ch_1,10 ch_2,20  *,30", vec![5]),
            ("1001,10 1002,-4 *,6", vec![4]),
            ("a@example.com,10 b@example.com,10 *,20", vec![4]),
            ("ch_1,33.33 ch_2,33.33 ch_3,33.33 *,100.00", vec![5]),
            ("Ann,12.37 Bo,45.10 Eve,8.99 *,66.46", vec![5]),
        ] {
            let text = file("id,amount", rows).replace('*', label);
            assert_eq!(reader.totals(&text, &[]), totals, "{text}");
        }
    }
}

#[test]
fn a_total_is_known_by_whatever_sets_it_apart() {
    let reader = Reader::new();
    for (header, rows) in [
        ("id,amount", "ch_1,10 ch_2,20 Q1,30"),
        ("id,amount", "ch_1,10 ch_2,20 2026,30"),
        ("id,amount", "ch_1,10 ch_1,20 ch_1~Summe,30"),
        ("id,amount", "Ann~Lee,10 Bo~Ek,20 Suma,30"),
        ("id,amount,note", "Ann,10,late Bo,20,lost Suma,30,"),
        ("id,amount,note", "Ann,10,late Bo,20,lost Suma,30, Eve,5,late"),
        ("id,amount,note", "c_1,10,late c_1,20,lost c_1,30,"),
        ("id,amount,memo", "c_1,10, c_1,20, c_1,30,Zwischensumme"),
    ] {
        assert_eq!(reader.totals(&file(header, rows), &[]), [4], "{rows}");
    }
    let lines = r#"{"id":"ch_1","amount":10} {"id":"ch_2","amount":20} {"id":"Summa","amount":30}"#;
    assert_eq!(reader.totals(&lines.replace(' ', "\n"), &[]), [3]);
}

#[test]
fn a_row_that_only_happens_to_be_a_sum_or_to_be_odd_is_an_item() {
    let reader = Reader::new();
    for rows in [
        "ch_1,10, ch_2,20, ch_3,30,",
        "ch_1,12.37, ch_2,45.10, ch_3,8.99, ch_4,66.46,",
        "ch_1,10,late ch_2,20,lost ch_3,30,",
        "8,10, 9,20, 10,30,",
        "Ann,10, Bo,20, Carla,30, Total,60.01,",
        "Ann,10, Bo,20, Carla,30, Eve,60,",
        "Ann~Lee,10, Bo,10,",
        "anna1,10, bob,10, dave22,10, carol,10,",
        "ch_1,7, ch_2,10, ch_3,20, Walk-in,30,",
    ] {
        assert_eq!(reader.totals(&file("id,amount,note", rows), &[]), [0; 0], "{rows}");
    }
    assert_eq!(reader.totals(&file("id,amount", "ch_1,10 ch_2,20 Walk-in,30"), &[4]), [0; 0]);
}

/// The id of row `n`, in one of the styles that files have. `dice` varies it.
fn id(style: usize, n: usize, dice: usize) -> String {
    let name = NAMES[dice % NAMES.len()];
    match style {
        0 => format!("ch_{dice:x}{n}"),
        1 => (995 + n).to_string(),
        2 => format!("{}{n}@example.com", name.to_lowercase()),
        3 => format!("{name} {}son", NAMES[n % NAMES.len()]),
        4 => name.into(),
        // The rest mix two shapes in one column.
        5 if dice.is_multiple_of(3) => name.to_lowercase(),
        5 => format!("{}{n}", name.to_lowercase()),
        _ if dice.is_multiple_of(5) => name.into(),
        _ => format!("{name} Lee"),
    }
}

/// Files of 2 to 12 rows: a style of id, and for each row its cents and a die. Half have only a few round amounts.
fn honest_files(count: u32) -> Vec<(usize, Vec<(u64, usize)>)> {
    let round = (1..=6_u64).prop_map(|fives| fives * 500);
    let rows = |cents: BoxedStrategy<u64>| prop::collection::vec((cents, 0..100_000_usize), 2..=12);
    samples((0..7_usize, prop_oneof![rows(round.boxed()), rows((100..20_000_u64).boxed())]), count)
}

fn line(id: &str, cents: u64, note: &str) -> String {
    format!("{id},{}.{:02},{note}", cents / 100, cents % 100)
}

fn lines(style: usize, rows: &[(u64, usize)]) -> Vec<String> {
    let note = |dice: usize| ["", "late", "late", "Arrived broken"][dice / 100 % 4];
    rows.iter().enumerate().map(|(n, (cents, dice))| line(&id(style, n, *dice), *cents, note(*dice))).collect()
}

#[test]
fn honest_files_are_hardly_ever_refused() {
    let reader = Reader::new();
    let mut files = [0; 7];
    let mut refused = [0; 7];
    for (style, rows) in honest_files(3_500) {
        let text = format!("id,amount,note\n{}", lines(style, &rows).join("\n"));
        files[style] += 1;
        refused[style] += usize::from(!reader.totals(&text, &[]).is_empty());
    }
    println!("refused {refused:?} of {files:?}");
    assert_eq!(refused[..3], [0; 3], "a row with an id of its own is never a total");
    for style in 3..7 {
        assert!(refused[style] * 50 < files[style], "refused {refused:?} of {files:?}");
    }
}

#[test]
fn a_total_that_is_planted_among_ids_is_always_found() {
    let reader = Reader::new();
    for (style, rows) in honest_files(1_000).into_iter().filter(|(style, _)| *style < 3) {
        let dice = rows[0].1;
        let (above, below) = rows.split_at(dice % (rows.len() + 1));
        let block = if above.is_empty() { below } else { above };
        let mut lines = lines(style, &rows);
        lines.insert(above.len(), line(LABELS[dice / 13 % LABELS.len()], block.iter().map(|row| row.0).sum(), ""));
        let text = format!("id,amount,note\n{}", lines.join("\n"));
        assert_eq!(reader.totals(&text, &[]), [above.len() + 2], "{text}");
    }
}

#[test]
fn a_long_file_with_many_odd_rows_is_not_refused_for_the_sums_that_chance_puts_in_it() {
    let reader = Reader::new();
    let rows = prop::collection::vec(((1..=6_u64).prop_map(|fives| fives * 500), 0..100_000_usize), 2_000);
    for (style, rows) in samples(rows, 7).into_iter().enumerate() {
        assert_eq!(reader.totals(&format!("id,amount,note\n{}", lines(style, &rows).join("\n")), &[]), [0; 0]);
    }
}

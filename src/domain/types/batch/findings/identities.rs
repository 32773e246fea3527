//! One value under many identities, or one identity with many values: an account that is paid under 30 names.
//!
//! A repeat customer is ordinary. Their rows agree in a further field, such as their account, and differ only in a field
//! that differs for the other repeat customers too, such as the order.

use super::columns::Column;
use super::{FindingKind, Findings};
use crate::domain::value::text::{clip, grouped};

/// It takes this many repeated values to tell what is ordinary among them.
const ENOUGH_TO_TELL: usize = 4;
/// Where repeats are ordinary, this many rows still stand out if that is several times the usual.
const MANY_ROWS: usize = 5;
const TIMES_THE_USUAL: usize = 3;

pub fn find(columns: &[Column], findings: &mut Findings) {
    let identifying = Vec::from_iter(columns.iter().filter(|column| column.identifies));
    for column in &identifying {
        let others = Vec::from_iter(identifying.iter().copied().filter(|other| other.name != column.name));
        let name = column.name;
        findings.add_each(FindingKind::Shared, shared_values(column, &others), |n| {
            format!("{} more values of {name} are shared by rows that differ otherwise", grouped(n))
        });
    }
}

/// Whether rows with one value of `column` nearly always have one value of `other`, as a name has one account.
pub fn goes_with(column: &Column, other: &Column) -> bool {
    let agreeing = column.repeated().filter(|rows| other.variety_in(rows) == 1).count();
    agreeing + 1 >= ENOUGH_TO_TELL && agreeing * 2 >= column.repeated().count()
}

fn shared_values(column: &Column, others: &[&Column]) -> Vec<(String, Vec<usize>)> {
    let tied = Vec::from_iter(others.iter().copied().filter(|other| goes_with(column, other)));
    let mut sizes = Vec::from_iter(column.repeated().map(Vec::len));
    sizes.sort_unstable();
    let are_repeats_ordinary = sizes.len() >= ENOUGH_TO_TELL;
    let many = if are_repeats_ordinary { MANY_ROWS.max(sizes[sizes.len() / 2] * TIMES_THE_USUAL) } else { 2 };
    let mut found = Vec::new();
    for rows in column.repeated() {
        let differs = |other: &&&Column| other.variety_in(rows) > 1;
        let has_nothing_in_common = rows.len() >= many && others.iter().all(|other| differs(&other));
        let value = format!("{} “{}”", column.name, clip(column.shown(rows), 40));
        let text = match tied.iter().find(differs) {
            Some(other) => {
                format!("{value} comes with {} different values of {}", grouped(other.variety_in(rows)), other.name)
            }
            None if has_nothing_in_common && others.is_empty() => format!("{value} is in {} rows", grouped(rows.len())),
            None if has_nothing_in_common => {
                let names = Vec::from_iter(others.iter().map(|other| other.name)).join(" and ");
                format!("{value} is in {} rows that differ in {names}", grouped(rows.len()))
            }
            None => continue,
        };
        found.push((text, rows.clone()));
    }
    found
}

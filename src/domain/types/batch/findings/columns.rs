//! A batch's fields as columns, and what part each plays, judged by how its values are spread.

use indexmap::IndexMap;

use crate::domain::types::batch::item::Item;
use crate::domain::types::batch::summary::sorts_items;

pub struct Column<'a> {
    pub name: &'a str,
    /// For each row, its value as it was given.
    pub values: Vec<Option<&'a str>>,
    /// For each row, the place of its group.
    group_of: Vec<Option<usize>>,
    /// The rows of each value, by its [`key`].
    pub groups: IndexMap<String, Vec<usize>>,
    /// Whether it has few values, as a reason or a country does.
    pub sorts_rows: bool,
    /// Whether most rows have a value of their own, as with a name, an account or an order.
    pub identifies: bool,
}

/// `LT60 1010` and `lt60-1010` are one value.
pub fn key(value: &str) -> String {
    value.chars().filter(|c| !c.is_whitespace() && *c != '-').flat_map(char::to_lowercase).collect()
}

impl<'a> Column<'a> {
    pub fn all_of(items: &'a [Item]) -> Vec<Column<'a>> {
        let mut values = IndexMap::<&str, Vec<Option<&str>>>::new();
        for (at, item) in items.iter().enumerate() {
            for (name, value) in item.fields.iter().filter(|(_, value)| !value.is_empty()) {
                values.entry(name).or_insert_with(|| vec![None; items.len()])[at] = Some(value);
            }
        }
        values.into_iter().map(|(name, values)| Column::new(name, values)).collect()
    }

    fn new(name: &'a str, values: Vec<Option<&'a str>>) -> Column<'a> {
        let mut groups = IndexMap::<String, Vec<usize>>::new();
        let mut group_of = vec![None; values.len()];
        for (at, value) in values.iter().enumerate() {
            if let Some(value) = value {
                let entry = groups.entry(key(value));
                group_of[at] = Some(entry.index());
                entry.or_default().push(at);
            }
        }
        let sorts_rows = sorts_items(groups.values().map(Vec::len));
        let identifies = !sorts_rows && groups.len() * 5 >= values.iter().flatten().count() * 2;
        Column { name, values, group_of, groups, sorts_rows, identifies }
    }

    /// The value of the first of `rows`, as it was given.
    pub fn shown(&self, rows: &[usize]) -> &'a str {
        rows.first().and_then(|at| self.values[*at]).unwrap_or_default()
    }

    pub fn key_at(&self, row: usize) -> Option<&str> {
        Some(self.groups.get_index(self.group_of[row]?)?.0)
    }

    /// How many different values `rows` have.
    pub fn variety_in(&self, rows: &[usize]) -> usize {
        std::collections::HashSet::<usize>::from_iter(rows.iter().filter_map(|at| self.group_of[*at])).len()
    }

    /// The rows of each value that several have.
    pub fn repeated(&self) -> impl Iterator<Item = &Vec<usize>> + Clone {
        self.groups.values().filter(|rows| rows.len() > 1)
    }
}

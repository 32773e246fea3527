//! What undoing some writes would do, for each and in sum.

use indexmap::IndexMap;
use serde::Serialize;

use crate::domain::projection::write_row::WriteRow;
use crate::domain::types::repair::{UndoFinding, UndoVerdict};
use crate::domain::value::money::{Amount, totals};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UndoItem {
    #[serde(flatten)]
    pub write: WriteRow,
    #[serde(flatten)]
    pub finding: UndoFinding,
}

/// The writes of one action that have the same verdict.
pub struct UndoGroup<'a> {
    pub verdict: UndoVerdict,
    pub action: &'a str,
    pub items: Vec<&'a UndoItem>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UndoPreview {
    pub items: Vec<UndoItem>,
}

impl UndoGroup<'_> {
    pub fn sums(&self) -> Vec<Amount> {
        totals(self.items.iter().filter_map(|item| item.write.amount.as_ref()))
    }

    /// The reason that all of them have, if there is one.
    pub fn common_reason(&self) -> Option<&str> {
        let first = self.items.first()?.finding.why.as_deref()?;
        self.items.iter().all(|item| item.finding.why.as_deref() == Some(first)).then_some(first)
    }
}

impl UndoPreview {
    /// `findings` are those of `writes`, in the same order.
    pub fn new(writes: Vec<WriteRow>, findings: Vec<UndoFinding>) -> UndoPreview {
        let item = |(write, mut finding): (WriteRow, UndoFinding)| {
            if finding.verdict == UndoVerdict::Undoable && !write.corrected_by.is_empty() {
                let caveats = finding.why.into_iter().chain(["it has a correction, which stays".into()]);
                finding.why = Some(Vec::from_iter(caveats).join("; "));
            }
            UndoItem { write, finding }
        };
        UndoPreview { items: writes.into_iter().zip(findings).map(item).collect() }
    }

    pub fn undoable(&self) -> impl Iterator<Item = &UndoItem> {
        self.items.iter().filter(|item| item.finding.verdict == UndoVerdict::Undoable)
    }

    /// What will be undone comes first.
    pub fn groups(&self) -> Vec<UndoGroup<'_>> {
        let mut by_kind = IndexMap::<_, Vec<_>>::new();
        for item in &self.items {
            by_kind.entry((item.finding.verdict, item.write.action.as_str())).or_default().push(item);
        }
        by_kind.sort_keys();
        by_kind.into_iter().map(|((verdict, action), items)| UndoGroup { verdict, action, items }).collect()
    }
}

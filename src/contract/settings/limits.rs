//! The contract's `[limits]`: the sizes of batches, the cost gates on agents, and how long a claim lasts.

use crate::contract::source::{Node, Table};
use crate::domain::value::error::Result;
use crate::domain::value::time::Span;

const KEYS: &[&str] =
    &["one_by_one", "large_batch", "targets_per_run", "writes_per_run", "rate", "budget", "claim", "open_cases"];

pub struct Limits {
    /// Up to this many steps of a batch are each confirmed by themselves.
    pub one_by_one: usize,
    /// Above this many, only a batch approver decides.
    pub large_batch: usize,
    /// Above this many, the agent must ask its user first.
    pub targets_per_run: Option<usize>,
    /// How many of a run's writes may go without a person.
    pub writes_per_run: Option<usize>,
    pub rate: Option<Rate>,
    /// With this many of its cases open, an agent can submit nothing new.
    pub open_cases: usize,
    /// The time budget of a saga that names none.
    pub budget: Option<Span>,
    /// How long a claim on a case lasts.
    pub claim: Span,
}

/// How many writes each agent may submit in any time window.
#[derive(Clone, Copy)]
pub struct Rate {
    pub writes: usize,
    pub per: Span,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            one_by_one: 3,
            large_batch: 50,
            targets_per_run: None,
            writes_per_run: None,
            rate: None,
            open_cases: 10_000,
            budget: None,
            claim: Span::minutes(30),
        }
    }
}

impl Limits {
    pub(in crate::contract) fn read(node: &Node) -> Result<Limits> {
        let table = node.table(KEYS)?;
        let usual = Limits::default();
        let number = |key| table.map(key, |node| node.number(1..=usize::MAX));
        let limits = Limits {
            one_by_one: number("one_by_one")?.unwrap_or(usual.one_by_one),
            large_batch: number("large_batch")?.unwrap_or(usual.large_batch),
            targets_per_run: number("targets_per_run")?,
            writes_per_run: number("writes_per_run")?,
            rate: table.map("rate", |node| rate(&node.table(&["writes", "per"])?))?,
            open_cases: number("open_cases")?.unwrap_or(usual.open_cases),
            budget: table.map("budget", Node::span)?,
            claim: table.map("claim", Node::span)?.unwrap_or(usual.claim),
        };
        match limits.one_by_one <= limits.large_batch {
            true => Ok(limits),
            false => Err(node.key_error("`one_by_one` is above `large_batch`")),
        }
    }
}

fn rate(table: &Table) -> Result<Rate> {
    Ok(Rate { writes: table.need("writes")?.number(1..=usize::MAX)?, per: table.need("per")?.span()? })
}

//! An action's mode as the contract declares it, as it has been set since, and the rules in `[modes]`.

use std::collections::BTreeMap;

use crate::contract::source::{Node, Table};
use crate::domain::projection::mode_rules::Rules;
use crate::domain::types::mode::Mode;
use crate::domain::types::plan::Collect;
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::time::Span;

pub const USUAL_COLLECT: Collect = Collect { for_ms: Span::minutes(10), up_to: 50 };
pub const DRAFTED: &str = "it has a draft, which is sent before anyone is asked, so its mode cannot be `propose`";

#[derive(Clone)]
pub struct Modes {
    pub declared: Mode,
    pub loosest: Mode,
    /// By tenant, where a rule or a person has set another.
    pub set: BTreeMap<String, Mode>,
}

impl Modes {
    pub(in crate::contract) fn read(table: &Table, tier: Tier) -> Result<Modes> {
        let floor = Mode::loosest_for(tier);
        let within = |most: Mode| {
            move |node: &Node| match node.word()? {
                mode if mode > floor => {
                    Err(node.error(format!("a {tier} write waits for a person, so `{floor}` is its loosest mode")))
                }
                mode if mode > most => Err(node.error("`mode` is looser than `loosest_mode`")),
                Mode::Propose if table.get("draft").is_some() => Err(node.error(DRAFTED)),
                mode => Ok(mode),
            }
        };
        let loosest = table.map("loosest_mode", within(floor))?.unwrap_or(floor);
        let usual = if tier.is_irreversible() && table.get("collect").is_none() { Mode::Confirm } else { floor };
        let declared = table.map("mode", within(loosest))?.unwrap_or(usual.min(loosest));
        Ok(Modes { declared, loosest, set: BTreeMap::new() })
    }

    pub fn of(&self, tenant: &str) -> Mode {
        self.set.get(tenant).map_or(self.declared, |set| self.loosest.min(*set))
    }
}

pub fn rules(node: &Node) -> Result<Rules> {
    let table = node.table(&[
        "within",
        "sample",
        "max_intervention_percent",
        "min_approval_percent",
        "clean_for",
        "clean_approvals",
    ])?;
    let usual = Rules::default();
    let number = |key, range, usual| table.map(key, |node| node.number(range)).map(|it| it.unwrap_or(usual));
    Ok(Rules {
        within: table.map("within", Node::span)?.unwrap_or(usual.within),
        sample: number("sample", 1..=usize::MAX, usual.sample)?,
        max_intervention_percent: number("max_intervention_percent", 0..=100, usual.max_intervention_percent)?,
        min_approval_percent: number("min_approval_percent", 0..=100, usual.min_approval_percent)?,
        clean_for: table.map("clean_for", Node::span)?.unwrap_or(usual.clean_for),
        clean_approvals: number("clean_approvals", Rules::SMALLEST_CLEAN_SAMPLE..=usize::MAX, usual.clean_approvals)?,
    })
}

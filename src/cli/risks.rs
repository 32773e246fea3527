//! The risk list as `indoubt contract show` prints it.

use jiff::tz::TimeZone;

use super::output::{Line, line, table};
use crate::contract::Risk;
use crate::domain::value::text::list;
use crate::health::RiskRow;
use crate::render;

const WIDTH: usize = 116;

pub fn in_words(rows: &[RiskRow], zone: &TimeZone) -> Vec<Line> {
    let row = |row: &RiskRow| {
        let Risk { action, system, tier, undo, .. } = &row.risk;
        [
            action.clone(),
            system.clone(),
            tier.to_string(),
            row.mode_in_words(),
            undo.clone(),
            row.interventions_in_words(),
        ]
    };
    let heads = ["ACTION", "SYSTEM", "TIER", "MODE", "UNDO", "INTERVENTIONS"];
    let mut lines = table(heads, rows.iter().map(row), "It declares no actions.");
    for row in rows {
        lines.extend([line(""), line(&row.risk.action)]);
        lines.extend(render::risk(row, WIDTH, zone).into_iter().map(|fact| line("  ").then(fact)));
    }
    type Test = fn(&Risk) -> bool;
    let notes: [(Test, _); 2] = [
        (|risk| risk.coarse_credential, "One coarse credential both reads and writes, so only indoubt limits it"),
        (|risk| risk.drafted, "Drafted by a guard or from a function, and not declared in the file"),
    ];
    for (holds, words) in notes {
        let systems: indexmap::IndexSet<_> =
            rows.iter().filter(|row| holds(&row.risk)).map(|row| &row.risk.system).collect();
        if !systems.is_empty() {
            lines.extend([line(""), line(format!("{words}: {}.", list(systems)))]);
        }
    }
    lines
}

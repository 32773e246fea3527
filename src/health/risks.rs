//! The risk list: what the contract says of each action, beside how it has fared.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Health;
use crate::contract::{Contract, Risk};
use crate::domain::projection::action_stats::{ActionStats, percent};
use crate::domain::projection::health::{Figures, Said, is_bad_probe};
use crate::domain::projection::metric_sample::Sign;
use crate::domain::projection::mode_rules::Rules;
use crate::domain::types::mode::{Mode, Shifted};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::text::{count, list, sentence};
use crate::domain::value::time::{Span, Time};
use crate::store::TimeWindow;

const MOST_LESSONS: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskRow {
    #[serde(flatten)]
    pub risk: Risk,
    /// By tenant, where the mode in force is not the declared one.
    pub modes: BTreeMap<String, Mode>,
    pub mode_changes: Vec<Shifted>,
    /// Over the contract's `clean_for`.
    #[serde(flatten)]
    pub figures: Figures,
    pub lessons: Vec<Said>,
    pub recommendation: String,
}

impl RiskRow {
    /// For a contract that is not in use.
    pub fn without_history(risk: Risk, rules: &Rules) -> RiskRow {
        let (modes, mode_changes, lessons) = Default::default();
        let row = RiskRow {
            risk,
            modes,
            mode_changes,
            figures: ActionStats::default().into(),
            lessons,
            recommendation: String::new(),
        };
        RiskRow { recommendation: row.advice(rules), ..row }
    }

    /// `auto`, or `auto (confirm for acme)`.
    pub fn mode_in_words(&self) -> String {
        let set = list(self.modes.iter().map(|(tenant, mode)| format!("{mode} for {tenant}")));
        if set.is_empty() { self.risk.mode.to_string() } else { format!("{} ({set})", self.risk.mode) }
    }

    /// `5% of 120 writes`
    pub fn interventions_in_words(&self) -> String {
        match self.figures.record.writes {
            0 => "no writes".into(),
            writes => format!("{} of {}", percent(self.figures.intervention_rate), count(writes, "write")),
        }
    }

    /// What does not fit into a table, each with its label.
    pub fn facts(&self, zone: &TimeZone) -> Vec<(&'static str, String)> {
        let risk = &self.risk;
        let record = &self.figures.record;
        let day = |time: Time| time.written(zone, "%F");
        let asked = (record.decided() > 0).then(|| {
            let approved = percent(self.figures.approval_rate);
            let edited = percent(self.figures.edit_rate);
            format!("{}: {approved} approved, {edited} edited", count(record.decided(), "decision"))
        });
        let change = |Shifted { shift, at, by }: &Shifted| {
            let by = by.as_ref().map_or("a rule", Name::as_str);
            let tenant = shift.tenant.as_ref().map_or("all", Tenant::as_str);
            format!("{}, {} → {} for {tenant}, by {by}: {}", day(*at), shift.from, shift.to, shift.reason)
        };
        let lesson = |it: &Said| format!("{} ({}, {}, run {})", it.text, it.operator, day(it.at), it.run);
        let mut facts = vec![("blast radius", risk.blast_radius.clone()), ("asks a person", risk.confirmation.clone())];
        facts.push((
            "a lost reply",
            format!("goes to {}", risk.lost_reply.replace("probe", "its probe").replace("read", "its read")),
        ));
        facts.extend(risk.rules.iter().map(|rule| ("rule", rule.clone())).chain(asked.map(|asked| ("so far", asked))));
        facts.extend(self.mode_changes.iter().rev().take(5).map(|it| ("mode change", change(it))));
        facts.extend(
            self.lessons
                .iter()
                .map(|it| ("lesson", lesson(it)))
                .chain([("recommendation", self.recommendation.clone())]),
        );
        facts
    }

    /// The most pressing thing first.
    fn advice(&self, rules: &Rules) -> String {
        let risk = &self.risk;
        let record = &self.figures.record;
        let is_tightened = self.modes.values().any(|mode| *mode < risk.mode);
        let loosest_in_force = self.modes.values().copied().fold(risk.mode, Mode::max);
        let can_loosen = loosest_in_force < risk.loosest_mode;
        sentence(&match rules.tighten(record) {
            _ if is_bad_probe(record) && risk.lost_reply == "probe" => {
                "correct or retire its probe: people overrule it".into()
            }
            Some(why) if risk.lost_reply == "a person" && record.in_doubt > 0 => format!("give it a probe: {why}"),
            Some(why) => format!("find the cause: {why}"),
            None if is_tightened => "keep it tightened until its record is clean".into(),
            None if record.compensation > 0 && risk.undo == "none" => {
                "have agents put it last: it has no undo, and plans have failed after it".into()
            }
            None if record.compensation > 0 => {
                format!("check its undo, which has failed {}", count(record.compensation, "time"))
            }
            None if risk.tier.is_irreversible() && risk.lost_reply == "a person" && risk.mode != Mode::Propose => {
                "give it a probe, since every lost reply goes to a person".into()
            }
            None if rules.clean(record).is_some() && can_loosen => {
                "a candidate for a looser mode: its record is clean".into()
            }
            None if rules.clean(record).is_some() => {
                "nobody ever says no: check what its page shows, or grant a policy".into()
            }
            None if record.writes < rules.sample => "too few writes to judge".into(),
            None => "keep it as it is".into(),
        })
    }
}

impl Health {
    /// No `tenants` means all.
    pub async fn risks(&self, contract: &Contract, tenants: &[Tenant]) -> Result<Vec<RiskRow>> {
        let directory = self.registry.directory().await?;
        let rules = &contract.mode_rules;
        let all_time = TimeWindow { tenants: tenants.to_vec(), ..TimeWindow::default() };
        let lessons = self.store.said(&all_time, Sign::Lesson, MOST_LESSONS).await?;
        let counts = self
            .store
            .counts(&TimeWindow { since: self.clock.now() - rules.clean_for, ..all_time }, Span::FOREVER)
            .await?;
        let sees = |tenant: &str| tenants.is_empty() || tenants.iter().any(|it| it.as_str() == tenant);
        let row = |risk: Risk| {
            let name = &risk.action;
            let modes = &contract.actions[&risk.action].modes;
            let set = modes.set.keys().filter(|tenant| sees(tenant)).map(|tenant| (tenant.clone(), modes.of(tenant)));
            let is_own =
                |it: &&Shifted| it.shift.action == *name && it.shift.tenant.as_ref().is_none_or(|it| sees(it.as_str()));
            let row = RiskRow {
                modes: set.filter(|(_, mode)| *mode != modes.declared).collect(),
                mode_changes: directory.shifts.iter().filter(is_own).cloned().collect(),
                figures: ActionStats::from_iter(counts.iter().filter(|count| count.action == *name)).into(),
                lessons: lessons.iter().filter(|lesson| lesson.action == *name).cloned().collect(),
                recommendation: String::new(),
                risk,
            };
            RiskRow { recommendation: row.advice(rules), ..row }
        };
        Ok(contract.risks(&self.env).into_iter().map(row).collect())
    }
}

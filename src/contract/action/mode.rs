//! An action's mode in use: what it allows, and how it is changed.

use super::Action;
use crate::contract::Contract;
use crate::contract::settings::modes::{DRAFTED, USUAL_COLLECT};
use crate::domain::state::directory::Edition;
use crate::domain::types::mode::{Mode, Shift};
use crate::domain::types::plan::{Collect, Verdict};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Tenant;

impl Action {
    pub fn collects(&self, tenant: &Tenant) -> Option<Collect> {
        match self.modes.of(tenant.as_str()) {
            Mode::Propose | Mode::Confirm => None,
            Mode::Batch => self.collect.or(Some(USUAL_COLLECT)),
            Mode::Auto => self.collect,
        }
    }

    pub fn require_possible(&self, mode: Mode) -> Result<()> {
        match mode == Mode::Propose && self.draft.is_some() {
            true => Err(Kind::Invalid.because(DRAFTED)),
            false => Ok(()),
        }
    }

    /// Adds what the mode asks for to what the tier does. Returns whether a person is needed for either.
    pub(in crate::contract) fn hold_to_mode(&self, tenant: &str, verdict: &mut Verdict) -> bool {
        let mode = self.modes.of(tenant);
        let is_tightened = mode < self.modes.declared;
        let why = match mode {
            Mode::Propose => Some("Its mode is propose: indoubt never sends it, and a person does it by hand.".into()),
            _ if is_tightened => Some(format!("Its mode has been tightened to {mode}.")),
            Mode::Confirm | Mode::Batch if verdict.approvals == 0 => Some(format!("Its mode is {mode}.")),
            _ => None,
        };
        verdict.reasons.extend(why);
        verdict.approvals = verdict.approvals.max((mode < Mode::Auto).into());
        verdict.by_hand = mode == Mode::Propose;
        verdict.coverable &= !is_tightened && !verdict.by_hand;
        verdict.approvals > 0
    }
}

impl Contract {
    /// Takes in what has been set since the file was applied.
    pub fn adjust(&mut self, edition: &Edition) {
        for taught in &edition.taught {
            self.apply_lesson(taught);
        }
        for (name, action) in &mut self.actions {
            let own = edition.modes.iter().filter(|((of, _), _)| of == name);
            action.modes.set = own.map(|((_, tenant), mode)| (tenant.to_string(), *mode)).collect();
            action.probe.take_if(|_| edition.retired_probes.contains(name) && action.ending.is_none());
        }
    }

    /// The modes that it declares otherwise than `earlier`.
    pub fn shifts_from(&self, earlier: &Contract) -> Vec<Shift> {
        let shift = |(name, action): (&String, &Action)| {
            let from = earlier.actions.get(name)?.modes.declared;
            let to = action.modes.declared;
            let reason = "a new version of the contract declares it".into();
            (from != to).then(|| Shift { action: name.clone(), tenant: None, from, to, reason })
        };
        self.actions.iter().filter_map(shift).collect()
    }
}

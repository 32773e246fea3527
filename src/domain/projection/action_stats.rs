//! How writes have fared with people over a time window.

use serde::{Deserialize, Serialize};

use super::metric_sample::Sign;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::value::ids::Tenant;

/// How many signals of one sort an action had in one slot of time.
#[derive(Clone, Debug)]
pub struct Count {
    pub tenant: Tenant,
    pub action: String,
    pub slot: usize,
    pub sign: Sign,
    pub kind: Option<CaseKind>,
    pub remedy: Option<Remedy>,
    pub total: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionStats {
    /// Sent, or done by hand.
    pub writes: usize,
    /// Confirmations and batches, and what became of them. An item left out counts as an edit.
    pub asked: usize,
    pub approved: usize,
    pub rejected: usize,
    pub edited: usize,
    pub expired: usize,
    /// Approvals that ran out before they were used.
    pub lapsed: usize,
    pub in_doubt: usize,
    pub mismatch: usize,
    pub compensation: usize,
    pub elevation: usize,
    /// Of the doubts, mismatches and failed undos, those that closed by themselves.
    pub healed: usize,
    pub duplicates: usize,
    pub questions: usize,
    /// Mismatches in which a person believed the probe, and those in which they did not.
    pub upheld: usize,
    pub overruled: usize,
}

impl<'a> FromIterator<&'a Count> for ActionStats {
    fn from_iter<T: IntoIterator<Item = &'a Count>>(counts: T) -> ActionStats {
        let mut record = ActionStats::default();
        counts.into_iter().for_each(|count| record.add(count));
        record
    }
}

impl ActionStats {
    pub fn add(&mut self, count: &Count) {
        if (count.sign, count.kind, count.remedy) == (Sign::Decided, Some(CaseKind::Confirmation), Some(Remedy::Done)) {
            // A person made the write, so no send has counted it.
            self.writes += count.total;
        }
        if let Some(counter) = self.counter_for(count) {
            *counter += count.total;
        }
    }

    fn counter_for(&mut self, count: &Count) -> Option<&mut usize> {
        use CaseKind::{Batch, Compensation, Confirmation, Elevation, Mismatch};
        let counter = match (count.sign, count.kind, count.remedy) {
            (Sign::Sent, ..) => &mut self.writes,
            (Sign::Opened, Some(Confirmation | Batch), _) => &mut self.asked,
            (Sign::Opened, Some(Mismatch), _) => &mut self.mismatch,
            (Sign::Opened, Some(Compensation), _) => &mut self.compensation,
            (Sign::Opened, Some(Elevation), _) => &mut self.elevation,
            // Any other trouble counts as a doubt, so that no kind of it leaves a history clean.
            (Sign::Opened, Some(kind), _) if !kind.asks_consent() => &mut self.in_doubt,
            (Sign::Decided, Some(Confirmation), Some(Remedy::Done)) => &mut self.approved,
            (Sign::Decided, Some(Confirmation | Batch), Some(Remedy::Approve)) => &mut self.approved,
            (Sign::Decided, Some(Confirmation | Batch), Some(Remedy::Reject)) => &mut self.rejected,
            (Sign::Decided, _, Some(Remedy::Edit)) | (Sign::Trimmed, ..) => &mut self.edited,
            (Sign::Expired, Some(Confirmation | Batch), _) => &mut self.expired,
            (Sign::Lapsed, ..) => &mut self.lapsed,
            (Sign::Healed, ..) => &mut self.healed,
            (Sign::Duplicate, ..) => &mut self.duplicates,
            (Sign::Questioned, ..) => &mut self.questions,
            (Sign::Upheld, ..) => &mut self.upheld,
            (Sign::Overruled, ..) => &mut self.overruled,
            _ => return None,
        };
        Some(counter)
    }

    /// With nothing that a person had to refuse, correct or settle.
    pub fn is_clean(&self) -> bool {
        self.rejected + self.edited + self.in_doubt + self.mismatch + self.compensation == 0
    }

    pub fn decided(&self) -> usize {
        self.approved + self.rejected
    }

    /// The cases about an outcome that fell to a person.
    pub fn interventions(&self) -> usize {
        (self.in_doubt + self.mismatch + self.compensation).saturating_sub(self.healed)
    }

    pub fn approval_rate(&self) -> Option<f64> {
        share(self.approved, self.decided())
    }

    pub fn edit_rate(&self) -> Option<f64> {
        share(self.edited, self.decided())
    }

    pub fn expired_share(&self) -> Option<f64> {
        share(self.expired + self.lapsed, self.asked)
    }

    pub fn intervention_rate(&self) -> Option<f64> {
        share(self.interventions(), self.writes)
    }

    pub fn overrule_rate(&self) -> Option<f64> {
        share(self.overruled, self.upheld + self.overruled)
    }
}

/// A part may have come inside the window while its whole came before it, so this stops at 1.
pub fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64).min(1.0))
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.0}%", share * 100.0))
}

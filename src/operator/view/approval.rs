//! Tells an approver who has approved so far, and who is still needed.

use crate::domain::state::case::Case;
use crate::domain::types::quorum::{GroupNeed, Quorum};
use crate::domain::value::text::list;
use crate::domain::value::time::Time;
use crate::operator::{Note, Tone};

pub fn approvals(case: &Case, quorum: &Quorum, clock: impl Fn(Time) -> String) -> Vec<Note> {
    let mut notes = Vec::new();
    let so_far = match quorum.groups.as_slice() {
        [] => format!("{} of {} approvals. ", case.approvals.len(), quorum.people),
        _ => String::new(),
    };
    for given in &case.approvals {
        let is_asked = |group: &&_| quorum.groups.iter().any(|GroupNeed { any_of, .. }| any_of.contains(group));
        let groups = list(given.groups.iter().filter(is_asked).map(|group| group.as_str()));
        let groups = if groups.is_empty() { groups } else { format!(" for {groups}") };
        let at = clock(given.decided_at);
        notes.push(Tone::Good.note(format!("{so_far}{} approved{groups} at {at}: “{}”", given.operator, given.reason)));
    }
    if case.open && !case.by_hand && !quorum.groups.is_empty() {
        let lead = if case.approvals.is_empty() { "It needs" } else { "It still needs" };
        notes.push(Tone::Plain.note(format!("{lead} {}.", quorum.clone().after(&case.approvals).in_words())));
    }
    notes
}

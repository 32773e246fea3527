//! The words for an operator's request to see masked values.

use super::kind_view::KindView;
use crate::domain::state::case::Case;
use crate::domain::state::run::REVEAL_LASTS;
use crate::domain::types::case::{Remedy, Reveal};
use crate::domain::value::text::clip;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::describe::{CaseDescription, QUOTED_CHARS, named};
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Safeguard, Wording, reason};

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict: |_| "A colleague asks to see masked values.".into(),
    situation,
    comparisons: |_| Vec::new(),
    recommendation: |_| None,
    wordings: &[(Remedy::Approve, approve), (Remedy::Reject, reject), (Remedy::Wait, super::shared::wait)],
};

fn request(case: &Case) -> &Reveal {
    case.subject.reveal().expect("this view is chosen only for a reveal")
}

fn situation(description: &CaseDescription) -> Vec<Note> {
    let case = description.file.case();
    let Reveal { operator: who, reason: why } = request(case);
    let steps = Vec::from_iter(description.file.run.steps_of(case));
    vec![
        Tone::Warning.note(format!("{who} asks to see the masked values of {}.", named(&steps))),
        Tone::Plain.note(format!("Their reason: “{}”", clip(why, QUOTED_CHARS))),
        Tone::Plain.note(format!("Only {who} can then see them, for {REVEAL_LASTS}. Each look is recorded.")),
    ]
}

fn approve(facts: &Facts) -> Wording {
    let impact = format!("Lets {} see them. Nothing is sent.", request(facts.case).operator);
    Wording::new("Approve", impact, Safeguard::Yes { reason: "Reveal approved as asked.".into() })
}

fn reject(_: &Facts) -> Wording {
    Wording::new("Reject", "They stay masked.", reason(&["They are not needed for this", "Against our policy"]))
}

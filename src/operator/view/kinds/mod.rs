//! One module for each kind of case: what its page says, and how its remedies are worded.
//!
//! `domain/state/run/kinds` has the rules of the same kinds. A batch has a page of its own, in `operator/batch`.

pub mod compensation;
pub mod confirmation;
pub mod elevation;
pub mod in_doubt;
pub mod kind_view;
pub mod mismatch;
pub mod mode_change;
pub mod reveal;
mod shared;

use crate::domain::state::subject::Subject;
use crate::domain::types::mode::Loosening;
use kind_view::KindView;

/// How the page of a kind of case is made.
pub(super) enum KindPage<'a> {
    Steps(&'static KindView),
    ModeChange(&'a Loosening),
    Batch,
}

pub(super) fn page_of(subject: &Subject) -> KindPage<'_> {
    match subject {
        Subject::Confirmation => KindPage::Steps(confirmation::VIEW),
        Subject::Elevation => KindPage::Steps(elevation::VIEW),
        Subject::Reveal(_) => KindPage::Steps(reveal::VIEW),
        Subject::InDoubt => KindPage::Steps(in_doubt::VIEW),
        Subject::Mismatch => KindPage::Steps(mismatch::VIEW),
        Subject::Compensation => KindPage::Steps(compensation::VIEW),
        Subject::ModeChange(asked) => KindPage::ModeChange(asked),
        Subject::Batch(_) => KindPage::Batch,
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::domain::state::run::possible_remedies;
    use crate::domain::types::case::{CaseKind, Reveal};

    #[test]
    fn every_remedy_of_a_kind_has_its_words() {
        let asked = Reveal { operator: "mei".parse().unwrap(), reason: "The customer phoned".into() };
        let without_data = CaseKind::VARIANTS.iter().filter_map(|kind| Subject::of_event(*kind, None, None, None));
        for subject in without_data.chain([Subject::Reveal(asked)]) {
            let KindPage::Steps(view) = page_of(&subject) else { panic!("{subject:?} has no view") };
            let worded = Vec::from_iter(view.wordings.iter().map(|(remedy, _)| *remedy));
            assert_eq!(worded, possible_remedies(&subject), "{subject:?}");
        }
    }
}

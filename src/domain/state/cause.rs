//! Why a case is open, without what differs from one case to the next. Cases are grouped by it.

use std::fmt;

use crate::domain::call::outcome::Answer;
use crate::domain::value::text::clip;

const PATTERN_CHARS: usize = 60;

/// It follows from the facts of a case's step. The sentence in a case's `why` is for people, and is never read here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaseCause {
    /// Its tier alone asks for a person.
    NeedsApproval,
    /// A rule or a limit asks for a person, with this message.
    Rule(Pattern),
    MayRepeat,
    ApprovalVoided,
    /// For a kind of case that has only one cause, in these words.
    OfItsKind(&'static str),

    NoReply,
    /// An HTTP status that the contract takes for neither a success nor a refusal.
    Status(u16),
    /// A status of success, in a reply that speaks against one.
    UnclearSuccess(u16),
    ToolError(Pattern),
    /// The system accepted the write, and never said how it ended.
    NoOutcome,
    /// It may have been sent in a part of the audit log that is lost.
    Rollback,

    HappenedAfterAll,
    CallbackDisagrees,
    FlawInReply,
    RecordMissing,
    SeveralRecords,
    RecordDiffers,

    NoUndo,
    UndoNotSent,
    UndoRefused {
        status: Option<u16>,
        error: Pattern,
    },
    UndoDoesNotShow,
    PartlyUndone,
}

impl CaseCause {
    pub const BATCH: CaseCause = CaseCause::OfItsKind("batch");
    pub const ELEVATION: CaseCause = CaseCause::OfItsKind("elevation");
    pub const MODE_CHANGE: CaseCause = CaseCause::OfItsKind("mode change");

    /// For an answer that left its write in doubt.
    pub fn of_unclear(answer: &Answer) -> CaseCause {
        match answer.status {
            Some(status @ 200..300) => CaseCause::UnclearSuccess(status),
            Some(status) => CaseCause::Status(status),
            None if answer.is_from_tool => CaseCause::ToolError(Pattern::of(&answer.summary)),
            None => CaseCause::NoReply,
        }
    }
}

impl fmt::Display for CaseCause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            CaseCause::NeedsApproval => write!(out, "needs approval"),
            CaseCause::Rule(Pattern(words)) | CaseCause::ToolError(Pattern(words)) => write!(out, "{words}"),
            CaseCause::MayRepeat => write!(out, "may repeat an earlier write"),
            CaseCause::ApprovalVoided => write!(out, "approval voided"),
            CaseCause::OfItsKind(words) => write!(out, "{words}"),
            CaseCause::NoReply => write!(out, "no reply"),
            CaseCause::Status(status) => write!(out, "{status}"),
            CaseCause::UnclearSuccess(status) => write!(out, "{status}, but no clear success"),
            CaseCause::NoOutcome => write!(out, "accepted, but no outcome"),
            CaseCause::Rollback => write!(out, "it may have been sent before the store was put back"),
            CaseCause::HappenedAfterAll => write!(out, "mismatch, it happened after all"),
            CaseCause::CallbackDisagrees => write!(out, "mismatch, a callback disagrees"),
            CaseCause::FlawInReply => write!(out, "mismatch, a flaw in the reply"),
            CaseCause::RecordMissing => write!(out, "mismatch, no record"),
            CaseCause::SeveralRecords => write!(out, "mismatch, several records"),
            CaseCause::RecordDiffers => write!(out, "mismatch, other values"),
            CaseCause::NoUndo => write!(out, "it has no undo"),
            CaseCause::UndoNotSent => write!(out, "the undo was not sent"),
            CaseCause::UndoRefused { status, error: Pattern(error) } => {
                let status = status.map(|status| status.to_string()).unwrap_or_default();
                let between = if status.is_empty() || error.is_empty() { "" } else { ": " };
                write!(out, "undo: refused with {status}{between}{error}")
            }
            CaseCause::UndoDoesNotShow => write!(out, "the undo was accepted, but does not show"),
            CaseCause::PartlyUndone => write!(out, "undone only in part"),
        }
    }
}

/// Text that a system or a contract's author wrote, with `#` for each id, amount, mask and quotation in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl Pattern {
    pub fn of(text: &str) -> Pattern {
        let outside_quotes: Vec<&str> = text.split(['"', '“', '”']).step_by(2).collect();
        let text = outside_quotes.join("#");
        let varies = |word: &str| word.contains(|c: char| c.is_numeric() || "@‹".contains(c));
        let words = text.split_whitespace().map(|word| if varies(word) { "#" } else { word });
        let words: Vec<&str> = words.skip_while(|word| *word == "#").collect();
        Pattern(clip(words.join(" ").trim_end_matches('.'), PATTERN_CHARS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::call::outcome::Outcome;
    use crate::domain::value::time::Span;

    #[test]
    fn a_pattern_drops_what_varies() {
        for (text, kept) in [
            ("its record has amount 432, not 450", "its record has amount # not #"),
            ("status is \"on hold\" for ade@example.com", "status is # for #"),
            ("it happened after all", "it happened after all"),
        ] {
            assert_eq!(Pattern::of(text).0, kept);
        }
    }

    #[test]
    fn a_cause_keeps_the_status_and_not_the_duration() {
        let lost = Answer::without_reply(Outcome::Unknown, "connection reset after 212 reply bytes", Span::ZERO);
        assert_eq!(CaseCause::of_unclear(&lost).to_string(), "no reply");

        let gateway = Answer { status: Some(504), summary: "504 after 10.0 s".into(), ..lost };
        assert_eq!(CaseCause::of_unclear(&gateway).to_string(), "504");

        let refused =
            CaseCause::UndoRefused { status: Some(422), error: Pattern::of("422: waybill WB101 is assigned") };
        assert_eq!(refused.to_string(), "undo: refused with 422: waybill # is assigned");
    }
}

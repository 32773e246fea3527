//! The time that the answer to a call may take.

use std::time::Duration;

use tokio::time::Instant;

use crate::domain::value::time::Span;

/// Some clients give up after 5 s.
const ANSWER_WITHIN: Duration = Duration::from_millis(2_800);
/// Of that, what is kept for recording the answer.
const FOR_THE_RECORD: Duration = Duration::from_millis(300);

/// When a call must have its answer, counted from when its turn came.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant);

impl Deadline {
    pub fn start() -> Deadline {
        Deadline(Instant::now() + ANSWER_WITHIN)
    }

    /// When waiting must end, so that there is time to record the answer.
    pub fn for_waiting(self) -> Instant {
        self.0 - FOR_THE_RECORD
    }

    pub fn left_for_waiting(self) -> Span {
        Span::from_millis(self.for_waiting().saturating_duration_since(Instant::now()).as_millis() as i64)
    }
}

//! What a system says of a write that it has only accepted, and what to make of it.

use std::cmp::Ordering::{Greater, Less};

use serde::{Deserialize, Serialize};

use crate::domain::digest::Commitment;
use crate::domain::time::Time;
use crate::domain::words;

words! {
    pub enum Stage { Pending, Succeeded, Failed }
}

words! {
    pub enum Taken { Applied, Stale, Contradiction }
}

/// A callback, or the outcome of a poll.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    pub stage: Stage,
    pub ordinal: Option<i64>,
    /// When the system says that it happened.
    pub event_at: Option<Time>,
    /// The write's record, as far as it is known with this.
    pub result: Option<Commitment>,
    pub external_id: Option<String>,
    /// How that record disagrees with what was sent.
    pub differs: Option<String>,
    /// A callback's, as it came.
    pub body: Option<Commitment>,
}

impl News {
    /// By the system's own order of events, and never by the order of arrival.
    pub fn after(&self, known: &News) -> Taken {
        let by_ordinal = self.ordinal.zip(known.ordinal).map(|(new, old)| new.cmp(&old));
        // Many systems give whole seconds, so an equal time says nothing.
        let by_time = self.event_at.zip(known.event_at).map(|(new, old)| new.cmp(&old)).filter(|it| it.is_ne());
        let is_further = known.stage == Stage::Pending;
        match (by_ordinal.or(by_time), self.stage == known.stage) {
            (Some(Greater), true) => Taken::Applied,
            (_, true) => Taken::Stale,
            (Some(Greater) | None, false) if is_further => Taken::Applied,
            (Some(Less), false) if !is_further => Taken::Stale,
            (None, false) if self.stage == Stage::Pending => Taken::Stale,
            _ => Taken::Contradiction,
        }
    }

    pub fn is_like(&self, other: &News) -> bool {
        let gist = |news: &'_ News| (news.stage, news.ordinal, news.event_at, news.differs.clone());
        gist(self) == gist(other)
    }

    /// `a callback says that it failed`
    pub fn in_words(&self) -> String {
        let what = match self.stage {
            Stage::Pending => "it is under way",
            Stage::Succeeded => "it went through",
            Stage::Failed => "it failed",
        };
        format!("{} says that {what}", if self.body.is_some() { "a callback" } else { "a poll" })
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::*;
    use super::Taken::*;
    use super::*;

    #[test]
    fn news_is_taken_in_the_systems_own_order() {
        let news = |(stage, ordinal, second): (Stage, Option<i64>, i64)| {
            let (event_at, result, external_id, differs, body) =
                (Some(Time::from_millis(second * 1_000)), None, None, None, None);
            News { stage, ordinal, event_at, result, external_id, differs, body }
        };
        for (known, new, taken) in [
            ((Pending, Some(1), 9), (Succeeded, Some(2), 1), Applied),
            ((Pending, Some(2), 1), (Pending, Some(1), 1), Stale),
            ((Pending, Some(2), 1), (Succeeded, Some(2), 2), Contradiction),
            ((Pending, Some(2), 1), (Succeeded, Some(1), 2), Contradiction),
            ((Succeeded, Some(2), 1), (Failed, Some(1), 2), Stale),
            ((Succeeded, Some(2), 1), (Failed, Some(3), 1), Contradiction),
            ((Succeeded, Some(2), 1), (Pending, Some(3), 1), Contradiction),
            ((Pending, None, 1), (Failed, None, 1), Applied),
            ((Failed, None, 1), (Pending, None, 1), Stale),
            ((Succeeded, None, 2), (Failed, None, 1), Stale),
            ((Succeeded, None, 1), (Failed, None, 1), Contradiction),
        ] {
            assert_eq!(news(new).after(&news(known)), taken, "{new:?} after {known:?}");
        }
    }
}

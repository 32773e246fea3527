//! A clock that can be set back, so that the demo's past runs through the real engine too.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use crate::domain::value::clock::Clock;
use crate::domain::value::time::{Span, Time};
use crate::home::SystemClock;

#[derive(Default)]
pub struct Rewound(AtomicI64);

impl Rewound {
    pub fn set_back(&self, by: Span) {
        self.0.store(by.millis(), SeqCst);
    }

    /// Lets `time` go by at once. The clock never gets ahead of the present.
    pub fn pass(&self, time: Span) {
        let _ = self.0.fetch_update(SeqCst, SeqCst, |behind| Some((behind - time.millis()).max(0)));
    }
}

impl Clock for Rewound {
    fn now(&self) -> Time {
        SystemClock.now() - Span::from_millis(self.0.load(SeqCst))
    }
}

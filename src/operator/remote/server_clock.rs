//! The server's time on a teammate's machine, whose own clock may be wrong. Decisions carry it, and approvals lapse by it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::domain::value::clock::Clock;
use crate::domain::value::time::{Span, Time};

pub struct ServerClock {
    machine: Arc<dyn Clock>,
    /// How many milliseconds the server is ahead.
    lead: AtomicI64,
}

impl ServerClock {
    pub fn over(machine: Arc<dyn Clock>) -> ServerClock {
        ServerClock { machine, lead: 0.into() }
    }

    pub fn set(&self, now: Time) {
        self.lead.store((now - self.machine.now()).millis(), Ordering::Relaxed);
    }
}

impl Clock for ServerClock {
    fn now(&self) -> Time {
        self.machine.now() + Span::from_millis(self.lead.load(Ordering::Relaxed))
    }

    fn uptime(&self) -> Span {
        self.machine.uptime()
    }
}

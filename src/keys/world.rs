//! The operating system's clock and randomness.

use crate::domain::digest::Digest;
use crate::domain::time::Time;
use crate::domain::world::World;
use std::time::{SystemTime, UNIX_EPOCH};

pub struct RealWorld;

impl World for RealWorld {
    fn now(&self) -> Time {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Time::from_millis(elapsed.as_millis() as i64)
    }

    fn random(&self) -> Digest {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the operating system gives randomness");
        bytes.into()
    }
}

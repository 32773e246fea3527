//! Time and randomness come from outside, so that a test can supply its own.

use super::digest::Digest;
use super::time::Time;

pub trait World: Send + Sync {
    fn now(&self) -> Time;
    fn random(&self) -> Digest;
}

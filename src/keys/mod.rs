//! The home folder and the keys in it. No key ever goes into the store.

mod envelope;
mod home;
mod installation;
mod operator;
mod read;
mod sealed;
mod secrets;

use std::time::{SystemTime, UNIX_EPOCH};

pub use envelope::Envelope;
pub use home::{Home, Settings, private_folder, write_whole};
pub use installation::InstallationKeys;
pub use operator::StoredKey;
pub use read::{read_text, read_text_or_legacy};
pub use sealed::Sealed;
pub use secrets::OperatorKey;

use crate::domain::digest::Digest;
use crate::domain::time::Time;
use crate::domain::world::World;

/// The operating system's clock and randomness.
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

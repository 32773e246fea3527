//! The error for an index whose rows do not lead to its sealed root.

use crate::domain::log::chain::Chain;
use crate::domain::value::error::{Error, Kind};

pub fn altered(chain: &Chain) -> Error {
    Kind::Damaged
        .because(format!("the sealed index of {chain} was altered"))
        .hint("Nothing is taken in or sent for this tenant until an admin runs `indoubt store rebuild`.")
}

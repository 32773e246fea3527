//! Small values that everything else is made of: ids, times, money, exact JSON, digests and the one error type.

pub mod address;
mod alignment;
pub mod clock;
pub mod diff;
pub mod digest;
pub mod error;
pub mod ids;
pub mod internal;
pub mod json;
pub mod json_layout;
pub mod limits;
pub mod money;
pub mod number;
pub mod payload;
pub mod serde_macros;
pub mod text;
pub mod time;
pub mod time_format;
pub mod time_input;
pub mod tone;

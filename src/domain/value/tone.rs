//! How much attention a piece of text deserves. The faces choose its colour and sign.

use serde::{Deserialize, Serialize};

crate::domain::words! {
    pub enum Tone { Plain, Quiet, Good, Warning, Bad }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub tone: Tone,
    pub text: String,
}

impl Tone {
    pub fn note(self, text: impl Into<String>) -> Note {
        Note { tone: self, text: text.into() }
    }
}

//! The value of a parameter of the type `file`.

use super::encoding::{from_base64, to_base64};
use crate::domain::value::json::Json;
use crate::domain::value::text::grouped;

const KEYS: [&str; 3] = ["name", "type", "base64"];
const USUAL_TYPE: &str = "application/octet-stream";

pub struct File {
    pub name: Option<String>,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl File {
    /// What an agent gives: Base64 text, or an object with `base64` and perhaps `name` and `type`.
    pub fn read(value: &Json) -> Option<File> {
        let label = |key| match value.get(key) {
            None | Some(Json::Null) => Some(None),
            Some(text) => {
                text.as_str().filter(|text| !text.contains(char::is_control)).map(|text| Some(text.to_owned()))
            }
        };
        if value.fields().any(|(key, _)| !KEYS.contains(&key.as_str())) {
            return None;
        }
        let bytes = from_base64(value.get("base64").unwrap_or(value).as_str()?)?;
        Some(File { name: label("name")?, media_type: label("type")?, bytes })
    }

    /// A value that has passed the checks of its parameter. Text is never taken for one.
    pub fn of_checked(value: &Json) -> Option<File> {
        value.get("base64").and_then(|_| File::read(value))
    }

    /// One spelling for each file, so that a repeat is known.
    pub fn to_json(&self) -> Json {
        let parts = [self.name.clone(), self.media_type.clone(), Some(to_base64(&self.bytes))];
        Json::object(KEYS.into_iter().zip(parts).filter_map(|(key, part)| Some((key, part?.into()))))
    }

    pub fn type_or_usual(&self) -> &str {
        self.media_type.as_deref().unwrap_or(USUAL_TYPE)
    }

    /// Its name, size and type, and below them its content if that is text.
    pub fn in_words(&self) -> String {
        let name = self.name.as_deref().unwrap_or("a file");
        let about = format!("{name}, {} bytes, {}", grouped(self.bytes.len()), self.type_or_usual());
        match str::from_utf8(&self.bytes) {
            Ok(text) if !text.is_empty() && !text.contains('\0') => format!("{about}\n{text}"),
            _ => about,
        }
    }
}

/// What stands in a request's body for its file with this `number`, counted from 1, until it is sent.
pub fn marker(number: usize, size: usize) -> String {
    format!("‹file {number}: {} bytes›", grouped(size))
}

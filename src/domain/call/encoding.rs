//! How text is written inside XML, iCalendar and Base64. Requests are built with these, and masks look for them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// For the text of an element.
pub fn xml_text(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&apos;").replace('\r', "&#13;")
}

/// A parser turns a plain line break or tab in an attribute into a space.
pub fn xml_attribute(text: &str) -> String {
    xml_text(text).replace('\n', "&#10;").replace('\t', "&#9;")
}

/// For a property's value (RFC 5545, 3.3.11). vCard has the same rules.
pub fn calendar_text(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,");
    text.replace("\r\n", "\\n").replace(['\r', '\n'], "\\n")
}

pub fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Takes both alphabets, with or without padding and line breaks, since systems use them all.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let bare = text.replace(|c: char| c.is_ascii_whitespace(), "").replace('-', "+").replace('_', "/");
    STANDARD_NO_PAD.decode(bare.trim_end_matches('=')).ok()
}

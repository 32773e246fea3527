//! The places in a raw body where a value can stand, and how it is escaped in each.

use crate::domain::call::encoding::{calendar_text, xml_attribute, xml_text};
use crate::domain::call::http::escape;

const NOT_TEXT: &[&str] = &["RRULE", "EXDATE", "RDATE", "URL", "ATTACH", "GEO", "ATTENDEE", "ORGANIZER"];

#[derive(Clone, Copy)]
pub enum Place {
    Plain,
    Form,
    XmlText,
    XmlAttribute,
    CalendarValue,
    /// The value of a property that is no text, such as a URL or a rule, and so has no escapes.
    CalendarOther {
        is_whole: bool,
    },
    /// Before the colon of its line, where there are no escapes.
    CalendarParameter {
        is_quoted: bool,
    },
}

pub fn is_calendar(content_type: &str) -> bool {
    ["text/calendar", "text/vcard"].contains(&essence(content_type).as_str())
}

fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Place {
    /// The place of a value that comes after the text `before`, or why none can stand there.
    pub fn after(before: &str, content_type: &str) -> Result<Place, &'static str> {
        match essence(content_type).as_str() {
            kind if kind.ends_with("/xml") || kind.ends_with("+xml") || kind == "text/html" => in_xml(before),
            _ if is_calendar(content_type) => Ok(in_calendar(before)),
            "application/x-www-form-urlencoded" => Ok(Place::Form),
            "text/plain" | "text/markdown" => Ok(Place::Plain),
            kind if kind.ends_with("json") => Err("a JSON body is written with `json`, which escapes its values"),
            _ => Err("values cannot be escaped for this `content_type`, so the body must be fixed text or one value"),
        }
    }

    pub fn escape(self, text: &str) -> Result<String, &'static str> {
        let is_unwritable = |c: char| (c.is_ascii_control() && !"\t\n\r".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
        match self {
            Place::Plain => Ok(text.into()),
            Place::Form => Ok(escape(text)),
            _ if text.contains(is_unwritable) => Err("a control character"),
            Place::XmlText => Ok(xml_text(text)),
            Place::XmlAttribute => Ok(xml_attribute(text)),
            Place::CalendarValue => Ok(calendar_text(text)),
            Place::CalendarOther { .. } if text.contains(['\n', '\r']) => Err("a line break"),
            Place::CalendarOther { is_whole: false } if text.contains([';', ',']) => Err("`;` or `,`"),
            Place::CalendarOther { .. } => Ok(text.into()),
            Place::CalendarParameter { .. } if text.contains(['"', '\n', '\r']) => Err("a quote or a line break"),
            Place::CalendarParameter { is_quoted: false } if text.contains([';', ':', ',']) => Err("`;`, `:` or `,`"),
            Place::CalendarParameter { .. } => Ok(text.into()),
        }
    }
}

fn in_xml(before: &str) -> Result<Place, &'static str> {
    if before.rfind("<![CDATA[") > before.rfind("]]>") || before.rfind("<!--") > before.rfind("-->") {
        return Err("a value cannot be escaped inside CDATA or a comment; put it in the element's text");
    }
    let Some((_, tag)) = before.rsplit_once('<') else { return Ok(Place::XmlText) };
    let mut quote = None;
    for character in tag.chars() {
        match (quote, character) {
            (None, '>') => return Ok(Place::XmlText),
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    quote.map(|_| Place::XmlAttribute).ok_or("inside a tag, a value can stand only between an attribute's quotes")
}

fn in_calendar(before: &str) -> Place {
    let unfolded = before.replace("\n ", "").replace("\n\t", "");
    let mut is_quoted = false;
    let line = unfolded.rsplit('\n').next().unwrap_or_default();
    let property = line.split([';', ':']).next().unwrap_or_default().to_ascii_uppercase();
    for (at, character) in line.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            ':' if !is_quoted && NOT_TEXT.contains(&property.as_str()) => {
                return Place::CalendarOther { is_whole: at + 1 == line.len() };
            }
            ':' if !is_quoted => return Place::CalendarValue,
            _ => {}
        }
    }
    Place::CalendarParameter { is_quoted }
}

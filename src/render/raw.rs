//! The requests and replies of a case, as they went over the wire.

use super::body::Body;
use super::json::{self, JsonForm};
use crate::operator::RawSection;

pub fn raw(sections: &[RawSection], width: usize, form: JsonForm) -> Body {
    let mut body = Body::default();
    for section in sections {
        body.rule(&section.heading, None);
        body.lines(section.lines.iter().flat_map(|line| json::lines(line, width, form)));
    }
    body
}

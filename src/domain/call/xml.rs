//! XML as JSON, for a contract's expressions. Names lose their prefixes, which each server chooses for itself.

use indexmap::IndexMap;
use roxmltree::{Document, Node, ParsingOptions};

use crate::domain::value::json::Json;
use crate::domain::value::limits;

/// An object with the root element as its one field.
pub fn parse(text: &str) -> Result<Json, String> {
    let document = document(text)?;
    let root = document.root_element();
    Ok(Json::object([(root.tag_name().name(), element(root))]))
}

/// Every element called `name`, at any depth. It is a list even if there is one, or none.
pub fn all(text: &str, name: &str) -> Result<Json, String> {
    let document = document(text)?;
    let named = document.descendants().filter(|node| node.is_element() && node.tag_name().name() == name);
    Ok(Json::Array(named.map(element).collect()))
}

/// A DTD is refused, so no entity is ever fetched or expanded.
fn document(text: &str) -> Result<Document<'_>, String> {
    if is_too_deep(text) {
        return Err(format!("the XML is nested deeper than {} levels", limits::NESTING));
    }
    let options = ParsingOptions { nodes_limit: limits::JSON_VALUES as u32, ..ParsingOptions::default() };
    Document::parse_with_options(text.trim_start(), options).map_err(|error| format!("it is not XML: {error}"))
}

/// The parser and [`element`] both recurse.
fn is_too_deep(text: &str) -> bool {
    use quick_xml::events::Event;
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(text), 0_usize);
    while depth <= limits::NESTING {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
    true
}

fn element(node: Node) -> Json {
    let text = String::from_iter(node.children().filter(Node::is_text).filter_map(|child| child.text()));
    let mut parts = IndexMap::<String, Vec<Json>>::new();
    for attribute in node.attributes() {
        parts.entry(format!("@{}", attribute.name())).or_default().push(attribute.value().into());
    }
    for child in node.children().filter(Node::is_element) {
        parts.entry(child.tag_name().name().into()).or_default().push(element(child));
    }
    if parts.is_empty() {
        return text.into();
    }
    if !text.trim().is_empty() {
        parts.insert("#text".into(), vec![text.into()]);
    }
    Json::object(
        parts.into_iter().map(|(name, mut all)| (name, if all.len() == 1 { all.remove(0) } else { Json::Array(all) })),
    )
}

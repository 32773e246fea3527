//! An outgoing message as its recipient will read it, with its links and recipients set apart.

use html5gum::{Token, Tokenizer};
use indexmap::IndexSet;
use linkify::{LinkFinder, LinkKind};
use serde::{Deserialize, Serialize};

use crate::domain::value::json::Json;

const BLOCKS: &[&str] = &["p", "div", "tr", "li", "ul", "ol", "table", "blockquote", "h1", "h2", "h3", "h4", "hr"];
const UNREAD: &[&str] = &["script", "style", "title"];
const LINKING: &[&str] = &["href", "src", "action", "formaction", "background", "poster", "srcset"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// `to`, `cc` or `bcc`, each with one address.
    pub recipients: Vec<(String, String)>,
    pub subject: Option<String>,
    pub text: String,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub url: String,
    /// Where a browser would really go. Another script's letters come out as `xn--`.
    pub host: String,
    /// The words that stand for it in HTML.
    pub label: Option<String>,
}

impl Link {
    fn new(url: &str, label: Option<String>) -> Link {
        let parsed = url::Url::parse(url.trim()).or_else(|_| url::Url::parse(&format!("http://{}", url.trim())));
        let host = parsed.map(|url| url.host_str().map_or_else(|| format!("{}:", url.scheme()), str::to_owned));
        Link { url: url.to_owned(), host: host.unwrap_or_else(|_| "unknown".into()), label }
    }
}

impl Message {
    /// `fields` may have `to`, `cc`, `bcc`, `subject`, `text` and `html`.
    pub fn of(fields: &Json) -> Message {
        let field = |name| fields.get(name).map(Json::plain);
        let (html, links) = field("html").map(|html| read_html(&html)).unzip();
        let text = [field("text"), html].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        let mut links = links.unwrap_or_default();
        let searched = format!("{}\n{text}", field("subject").unwrap_or_default());
        let mut finder = LinkFinder::new();
        // Mail programs also make a link of `example.com/path`, but not of the domain in an address.
        for found in finder.url_must_have_scheme(false).links(&searched).filter(|found| *found.kind() == LinkKind::Url)
        {
            let known = |link: &Link| link.url == found.as_str() || link.label.as_deref() == Some(found.as_str());
            if !links.iter().any(known) {
                links.insert(Link::new(found.as_str(), None));
            }
        }
        let recipients = ["to", "cc", "bcc"].into_iter().flat_map(|kind| {
            fields.get(kind).map(addresses).unwrap_or_default().into_iter().map(move |address| (kind.into(), address))
        });
        Message {
            recipients: recipients.collect(),
            subject: field("subject"),
            text,
            links: links.into_iter().collect(),
        }
    }

    /// The domain of each address. One with no `@`, such as a phone number, has none.
    pub fn domains(&self) -> IndexSet<String> {
        let after_each_at = self.recipients.iter().flat_map(|(_, address)| address.split('@').skip(1));
        after_each_at.filter_map(|rest| rest.split(['>', ' ', '"']).next()).map(str::to_lowercase).collect()
    }

    pub fn link_hosts(&self) -> IndexSet<String> {
        self.links.iter().map(|link| link.host.clone()).collect()
    }

    /// As a rule sees it.
    pub fn for_rules(&self) -> Json {
        fn all(texts: impl IntoIterator<Item = String>) -> Json {
            Json::Array(texts.into_iter().map(Json::String).collect())
        }
        Json::object([
            ("recipients", all(self.recipients.iter().map(|(_, address)| address.clone()))),
            ("domains", all(self.domains())),
            ("subject", self.subject.clone().unwrap_or_default().into()),
            ("text", self.text.as_str().into()),
            ("links", all(self.links.iter().map(|link| link.url.clone()))),
            ("link_hosts", all(self.link_hosts())),
        ])
    }
}

fn addresses(value: &Json) -> Vec<String> {
    match value {
        Json::Array(items) => items.iter().flat_map(addresses).collect(),
        Json::Null => Vec::new(),
        one => {
            one.plain().split([',', ';', '\n']).map(str::trim).filter(|part| !part.is_empty()).map(Into::into).collect()
        }
    }
}

/// Text that a style hides is kept: an approver should see too much rather than too little.
fn read_html(html: &str) -> (String, IndexSet<Link>) {
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut text = String::new();
    let mut links = IndexSet::new();
    let mut unread = false;
    let mut anchor = None::<(String, usize)>;
    for Ok(token) in Tokenizer::new(html) {
        let (name, opens) = match &token {
            Token::StartTag(tag) => (lossy(&tag.name), true),
            Token::EndTag(tag) => (lossy(&tag.name), false),
            Token::String(words) if !unread => {
                append_words(&mut text, &lossy(words));
                continue;
            }
            _ => continue,
        };
        if let Some((url, from)) = anchor.take_if(|_| name == "a") {
            links.insert(Link::new(&url, Some(text[from..].trim().to_owned())));
        }
        if let Token::StartTag(tag) = &token {
            for (attribute, url) in tag.attributes.iter().filter(|(attribute, _)| LINKING.contains(&&*lossy(attribute)))
            {
                match (name.as_str(), lossy(attribute).as_str()) {
                    ("a", "href") => anchor = Some((lossy(url), text.len())),
                    _ => drop(links.insert(Link::new(&lossy(url), Some(format!("<{name}>"))))),
                }
            }
        }
        match name.as_str() {
            name if UNREAD.contains(&name) => unread = opens,
            "br" => text.push('\n'),
            "td" | "th" => append_words(&mut text, " "),
            name if BLOCKS.contains(&name) && !text.is_empty() && !text.ends_with('\n') => text.push('\n'),
            _ => {}
        }
    }
    links.extend(anchor.map(|(url, _)| Link::new(&url, None)));
    (text.trim_end().to_owned(), links)
}

/// In HTML any run of white space is one space.
fn append_words(text: &mut String, words: &str) {
    for character in words.chars() {
        match character {
            _ if !character.is_ascii_whitespace() => text.push(character),
            _ if text.is_empty() || text.ends_with([' ', '\n']) => {}
            _ => text.push(' '),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_reads_as_text_and_a_link_shows_where_it_really_goes() {
        let html = r#"<style>p{}</style><p>Dear  Zo&euml;,</p><p>see <a href="https://acme.example@evil.example/x">acme.example</a>
            <img src="https://track.example/1.gif"></p>"#;
        let message = Message::of(&Json::object([("html", html.into())]));
        assert_eq!(message.text, "Dear Zoë,\nsee acme.example");
        assert_eq!(Vec::from_iter(message.link_hosts()), ["evil.example", "track.example"]);
        assert_eq!(message.links[0].label.as_deref(), Some("acme.example"));
    }

    #[test]
    fn every_recipient_and_bare_link_is_found() {
        let fields = r#"{"to":"Ann <ann@a.example>; bo@B.example","bcc":["cy@c.example"],
            "text":"Write to us@acme.example, or pay at www.p\u0430y.com/now."}"#;
        let message = Message::of(&Json::parse(fields).unwrap());
        assert_eq!(Vec::from_iter(message.domains()), ["a.example", "b.example", "c.example"]);
        assert_eq!(Vec::from_iter(message.link_hosts()), ["www.xn--py-7kc.com"]);
    }
}

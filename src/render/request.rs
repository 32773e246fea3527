//! A request as it will be sent, and what it says.

use super::json::{self, JsonForm};
use super::theme::Role;
use super::{Text, Wrap, text};
use crate::domain::call::message::Message;
use crate::domain::call::wire::{Request, RequestText};
use crate::domain::value::json::Json;
use crate::operator::Outgoing;

/// The most lines of a message whose links are in view along with its start. A longer one names their hosts above it.
const SHORT_MESSAGE: usize = 5;

pub fn request(outgoing: &Outgoing, width: usize) -> Vec<Text> {
    let lead = text(Role::Quiet, outgoing.number.map(|number| format!("{number} ")).unwrap_or_default());
    let indent = Text::default().gap(lead.width());
    let caveat =
        outgoing.caveat.iter().flat_map(|caveat| text(Role::Quiet, caveat).hung(indent.clone(), width, Wrap::Words));
    let Some(request) = outgoing.request.as_ref().map(Request::text) else {
        let unbuilt = text(Role::Quiet, format!("A request to {} that cannot be built yet.", outgoing.system));
        return unbuilt.hung(lead, width, Wrap::Words).into_iter().chain(caveat).collect();
    };
    let decoded = if outgoing.is_encoded { params(&outgoing.params, width) } else { Vec::new() };
    [decoded, lines_of(&request, lead, width)].into_iter().flatten().chain(caveat).collect()
}

/// A request by itself.
pub fn wire(request: Option<&Request>, width: usize) -> Vec<Text> {
    match request {
        Some(request) => lines_of(&request.text(), Text::default(), width),
        None => vec![text(Role::Quiet, "Its request cannot be built yet.")],
    }
}

fn lines_of(request: &RequestText, lead: Text, width: usize) -> Vec<Text> {
    let indent = Text::default().gap(lead.width());
    let first = text(Role::Title, &request.method).gap(1).with(Role::Text, &request.path);
    // The body's own look says what its type is.
    let usual = ["application/json", "application/x-www-form-urlencoded"];
    let headers =
        request.headers.iter().filter(|(name, value)| *name != "content-type" || !usual.contains(&value.as_str()));
    let headers = headers.map(|(name, value)| text(Role::Quiet, format!("{name}: ")).with(Role::Text, value));
    // Nothing is folded away in what is to be approved.
    let room = width.saturating_sub(indent.width()).max(1);
    let body = request.body.iter().flat_map(|body| match body.contains('\n') && Json::parse(body).is_err() {
        // The bar keeps a line of the body from passing for one of ours.
        true => body.lines().map(|line| text(Role::Border, "┃ ").with(Role::Text, line)).collect(),
        false => json::lines(body, room, JsonForm::Whole),
    });
    let rest: Vec<Text> = headers.chain(body).collect();
    match rest.as_slice() {
        [only] if lead.width() + first.width() + 2 + only.width() <= width => {
            vec![lead.then(first).gap(2).then(only.clone())]
        }
        _ => {
            let rest = rest.iter().flat_map(|line| line.hung(indent.clone(), width, Wrap::Exactly));
            first.hung(lead, width, Wrap::Exactly).into_iter().chain(rest).collect()
        }
    }
}

/// Long text is set line by line.
pub fn params(params: &[(String, String)], width: usize) -> Vec<Text> {
    let names = params.iter().map(|(name, _)| text(Role::Quiet, name).width()).max().unwrap_or(0).min(width / 4);
    let mut lines = Vec::new();
    for (name, value) in params {
        for (at, line) in value.split('\n').enumerate() {
            let lead = text(Role::Quiet, if at == 0 { name } else { "" }).fitted(names).gap(2);
            lines.extend(text(Role::Text, line).hung(lead, width, Wrap::Words));
        }
    }
    lines
}

/// The text stands behind a bar, so that it cannot pass itself off as a recipient or a link.
pub fn message(message: &Message, width: usize) -> Vec<Text> {
    let labelled = |label: &str, value: Text, wrap| value.hung(text(Role::Quiet, label).padded(9), width, wrap);
    let recipients =
        message.recipients.iter().map(|(kind, address)| labelled(kind, text(Role::Title, address), Wrap::Exactly));
    let subject = message.subject.iter().map(|subject| labelled("subject", text(Role::Text, subject), Wrap::Words));
    let lines = message
        .text
        .lines()
        .flat_map(|line| text(Role::Text, line).wrapped(width.saturating_sub(2).max(1), Wrap::Words));
    let links = message.links.iter().map(|link| {
        let label = link.label.as_ref().map(|label| format!("  shown as “{label}”")).unwrap_or_default();
        labelled(
            "link to",
            text(Role::Warning, &link.host).gap(2).with(Role::Text, &link.url).with(Role::Quiet, label),
            Wrap::Exactly,
        )
    });
    let lines: Vec<Text> = lines.map(|line| text(Role::Border, "┃ ").then(line)).collect();
    let hosts = Vec::from_iter(message.link_hosts()).join(", ");
    let hosts = (lines.len() > SHORT_MESSAGE && !hosts.is_empty())
        .then(|| labelled("links to", text(Role::Warning, hosts), Wrap::Words));
    recipients.chain(subject).chain(hosts).flatten().chain(lines).chain(links.flatten()).collect()
}

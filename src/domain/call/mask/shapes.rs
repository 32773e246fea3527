//! Where each kind of payload can hold a sensitive value.

use serde::Serialize;

use super::{Fields, Masker};
use crate::domain::call::http::{Body, Headers};
use crate::domain::call::mcp::McpReply;
use crate::domain::call::wire::{Delivery, Exchange, Reply, ReplyParts, Request};
use crate::domain::call::xml;
use crate::domain::types::observation::Sides;
use crate::domain::types::plan::Snapshot;
use crate::domain::value::json::Json;

pub trait Maskable: Serialize {
    /// Teaches `masker` the values that this holds in `fields`.
    fn teach(&self, _: &mut Masker, _: &Fields) {}
    fn masked(&self, masker: &mut Masker) -> Self;
}

impl Maskable for Json {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        masker.learn_from(&self.to_string(), fields);
    }

    fn masked(&self, masker: &mut Masker) -> Json {
        masker.json(self)
    }
}

impl Maskable for Snapshot {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        self.state.teach(masker, fields);
    }

    fn masked(&self, masker: &mut Masker) -> Snapshot {
        Snapshot { state: masker.json(&self.state), version: self.version.as_ref().map(|text| masker.text(text)) }
    }
}

impl Maskable for Sides {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        self.before.iter().chain([&self.ours, &self.theirs]).for_each(|side| side.teach(masker, fields));
    }

    fn masked(&self, masker: &mut Masker) -> Sides {
        let before = self.before.as_ref().map(|before| masker.json(before));
        Sides { before, ours: masker.json(&self.ours), theirs: masker.json(&self.theirs) }
    }
}

fn mask_headers(headers: &mut Headers, masker: &mut Masker) {
    for value in headers.values_mut() {
        *value = masker.text(value);
    }
}

fn masked_reply<R: ReplyParts + Clone>(reply: &R, masker: &mut Masker) -> R {
    let mut reply = reply.clone();
    let (headers, body) = reply.parts_mut();
    match body {
        Body::Text(text) => *text = masker.text(text),
        // Bytes that are no text cannot be masked in part.
        Body::Base64(bytes) if masker.knows_any() => *bytes = masker.mask("bytes", bytes.as_str().into()),
        Body::Base64(_) => {}
    }
    if let Some(headers) = headers {
        mask_headers(headers, masker);
    }
    reply
}

impl Maskable for Request {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        if let Some(body) = self.text().body {
            masker.learn_from(&body, fields);
        }
    }

    fn masked(&self, masker: &mut Masker) -> Request {
        let mut text = self.text();
        text.path = masker.text(&text.path);
        mask_headers(&mut text.headers, masker);
        text.body = text.body.map(|body| masker.text(&body));
        text.files = text.files.iter().map(|file| masker.text(file)).collect();
        text.into()
    }
}

impl Maskable for Reply {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        for (name, value) in self.http().iter().flat_map(|reply| &reply.headers) {
            if let Some(field) = fields.holding(&[name]) {
                masker.learn(field, value);
            }
        }
        let body = self.body().lossy();
        masker.learn_from(&body, fields);
        if body.trim_start().starts_with('<')
            && let Ok(elements) = xml::parse(&body)
        {
            masker.learn_from(&elements.to_string().replace("\"@", "\""), fields);
        }
        // A tool's text is often JSON.
        if let Some(Ok(result)) = self.mcp().map(McpReply::tool_result) {
            masker.learn_from(&result.content.plain(), fields);
        }
    }

    fn masked(&self, masker: &mut Masker) -> Reply {
        masked_reply(self, masker)
    }
}

impl Maskable for Delivery {
    fn teach(&self, masker: &mut Masker, fields: &Fields) {
        if let Delivery::Answered(reply) | Delivery::Lost { partial: Some(reply), .. } = self {
            reply.teach(masker, fields);
        }
    }

    fn masked(&self, masker: &mut Masker) -> Delivery {
        match self {
            Delivery::NotSent { why } => Delivery::NotSent { why: masker.text(why) },
            Delivery::SessionOver => Delivery::SessionOver,
            Delivery::TurnedAway { why, reply } => {
                Delivery::TurnedAway { why: masker.text(why), reply: masked_reply(reply, masker) }
            }
            Delivery::Lost { why, partial } => {
                Delivery::Lost { why: masker.text(why), partial: partial.as_ref().map(|reply| reply.masked(masker)) }
            }
            Delivery::Answered(reply) => Delivery::Answered(reply.masked(masker)),
        }
    }
}

impl Maskable for Vec<Exchange> {
    fn masked(&self, masker: &mut Masker) -> Self {
        let masked =
            |it: &Exchange| Exchange { request: it.request.masked(masker), delivery: it.delivery.masked(masker) };
        self.iter().map(masked).collect()
    }
}

//! The contract's `[alerts]`: where people are told of what needs them.

use crate::domain::value::ids::GroupName;
use strum::VariantArray;

use crate::contract::Webhook;
use crate::contract::source::Node;
use crate::domain::projection::alert::{Alert, Topic};
use crate::domain::value::error::{Error, Result};
use crate::domain::value::ids::Tenant;
use crate::domain::value::time::Span;

crate::domain::words! {
    pub enum Format { Signed, Slack }
}

pub struct Sink {
    pub webhook: Webhook,
    pub format: Format,
    pub topics: Vec<Topic>,
    /// Empty means all.
    pub tenants: Vec<Tenant>,
    /// With any, it takes only the cases that wait for one of them.
    pub groups: Vec<GroupName>,
    /// How long the first alert of a burst waits for others.
    pub gather: Span,
}

impl Sink {
    pub(in crate::contract) fn read(node: &Node) -> Result<Sink> {
        let table = node.table(&[Webhook::KEYS, &["format", "on", "tenants", "groups", "gather"]].concat())?;
        let format = table.map("format", Node::word)?.unwrap_or(Format::Signed);
        let tenant = |node: &Node| node.str()?.parse().map_err(|error: Error| node.error(error.cause));
        Ok(Sink {
            webhook: Webhook::of(&table, format == Format::Signed)?,
            format,
            topics: table
                .map("on", |list| list.items()?.iter().map(Node::word).collect())?
                .unwrap_or(Topic::VARIANTS.into()),
            tenants: table.map("tenants", |list| list.items()?.iter().map(tenant).collect())?.unwrap_or_default(),
            groups: table.map("groups", Node::names)?.unwrap_or_default(),
            gather: table.map("gather", Node::span)?.unwrap_or(Span::seconds(5)),
        })
    }

    /// For an alert that is about no case. What concerns the whole installation may speak of any tenant. An outage never does.
    pub fn takes(&self, alert: &Alert) -> bool {
        let is_theirs = alert.tenant.as_ref().map_or(alert.topic == Topic::Down, |it| self.tenants.contains(it));
        let is_wanted = self.groups.is_empty() && self.topics.contains(&alert.topic);
        alert.topic == Topic::Test || (is_wanted && (self.tenants.is_empty() || is_theirs))
    }
}

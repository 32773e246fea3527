//! What people are told when they are not at a terminal, and the two forms of that message.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{CaseId, Tenant};
use crate::domain::value::text::{clip, count, list, visible};
use crate::domain::value::time::Time;

/// A message names this many alerts, and counts the rest.
pub const NAMED: usize = 20;
/// A little under the most that Slack takes in one block.
const BLOCK_CHARS: usize = 2_900;

crate::domain::words! {
    /// The gravest first.
    pub enum Topic { Chain, Worker, Down, Escalated, Overdue, Mode, Health, New, Test }
}

impl Topic {
    fn counted(self, n: usize) -> String {
        let noun = match self {
            Topic::Chain => "fault",
            Topic::Worker => "silent worker",
            Topic::Down => "outage",
            Topic::Escalated => "escalated case",
            Topic::Overdue => "overdue case",
            Topic::Mode => "tightened mode",
            Topic::Health => "health warning",
            Topic::New => "new case",
            Topic::Test => "test",
        };
        count(n, noun) + if self == Topic::Chain { " in the record" } else { "" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Alert {
    pub topic: Topic,
    /// What tells it from others of its topic. The same is raised only once.
    #[serde(skip)]
    pub key: String,
    /// `None` where it concerns the whole installation.
    pub tenant: Option<Tenant>,
    pub case: Option<CaseId>,
    pub text: String,
}

impl Alert {
    pub fn new(topic: Topic, key: impl ToString, text: impl Into<String>) -> Alert {
        Alert { topic, key: key.to_string(), tenant: None, case: None, text: text.into() }
    }

    /// The command that opens the workbench on its case.
    fn command(&self) -> Option<String> {
        self.case.map(|case| format!("indoubt open {case}"))
    }

    pub fn broken(cause: &str) -> Alert {
        Alert::new(Topic::Chain, Digest::of(&[cause.as_bytes()]), crate::domain::value::text::sentence(cause))
    }
}

/// The alerts of one burst.
#[derive(Serialize)]
pub struct Burst {
    pub counts: BTreeMap<Topic, usize>,
    /// The first [`NAMED`].
    pub alerts: Vec<Alert>,
}

impl Burst {
    pub fn summary(&self) -> String {
        format!("indoubt: {}", list(self.counts.iter().map(|(topic, n)| topic.counted(*n))))
    }

    pub fn as_json(&self, at: Time) -> String {
        let with_command = |alert: &Alert| {
            let mut fields = json!(alert);
            fields["open"] = alert.command().into();
            fields
        };
        let alerts = Vec::from_iter(self.alerts.iter().map(with_command));
        let data = json!({ "summary": self.summary(), "counts": self.counts, "alerts": alerts });
        json!({ "type": "alerts", "timestamp": at, "data": data }).to_string()
    }

    /// Only our own words go where markup and mentions are read. The rest is in a block of plain text.
    pub fn for_slack(&self) -> String {
        let line = |alert: &Alert| {
            let text =
                clip(&visible(&alert.text), BLOCK_CHARS / self.alerts.len() - 58).replace('<', "‹").replace('>', "›");
            format!(
                "{}: {text}{}",
                alert.topic,
                alert.command().map(|command| format!(" · {command}")).unwrap_or_default()
            )
        };
        let more = self.counts.values().sum::<usize>().saturating_sub(self.alerts.len());
        let lines = self.alerts.iter().map(line).chain((more > 0).then(|| format!("and {more} more")));
        let block =
            |text: String| json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } });
        let blocks = [block(self.summary()), block(Vec::from_iter(lines).join("\n"))];
        json!({ "text": self.summary(), "blocks": blocks, "unfurl_links": false, "unfurl_media": false }).to_string()
    }
}

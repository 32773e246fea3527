//! The demo's script: scenes as the files in `fixtures/demo` write them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Shop};
use crate::domain::types::case::Remedy;

pub const HISTORY: &str = include_str!("../../fixtures/demo/history.toml");
pub const INCIDENT: &str = include_str!("../../fixtures/demo/incident.toml");
pub const OPENING: &str = include_str!("../../fixtures/demo/opening.toml");
pub const ARRIVALS: &str = include_str!("../../fixtures/demo/arrivals.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    scene: Vec<Part>,
}

/// A scene, and when it is played.
#[derive(Deserialize)]
pub struct Part {
    /// The parts of one track are played in turn, and tracks side by side.
    #[serde(default)]
    pub track: String,
    /// In the history, how many days ago.
    #[serde(default)]
    pub days: Vec<i64>,
    /// How many of it are played side by side.
    pub copies: Option<usize>,
    #[serde(flatten)]
    scene: Value,
}

pub fn parts(text: &str) -> Vec<Part> {
    toml::from_str::<Script>(text).expect("the demo's own script").scene
}

impl Part {
    /// With `{n}` as `n`, and `"{cents}"` as a sum that varies with it.
    pub fn numbered(&self, n: usize) -> Scene {
        let cents = (450 + n * 1_730 % 8_000).to_string();
        let text = self.scene.to_string().replace("\"{cents}\"", &cents).replace("{n}", &n.to_string());
        serde_json::from_str(&text).expect("the demo's own script")
    }
}

/// Its fields are played in this order.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scene {
    pub shop: BTreeMap<String, Value>,
    pub faults: Vec<Fault>,
    /// Who submits the run, if not the first agent.
    pub agent: Option<String>,
    pub run: Value,
    /// Makes the run a batch of steps like one.
    pub batch: Option<Many>,
    /// Whether the agent submits it a second time.
    pub twice: bool,
    /// What changes in the shop while the run waits.
    pub meanwhile: BTreeMap<String, Value>,
    /// Whether you do what follows, and not the colleague.
    pub yours: bool,
    /// What the case is flagged with.
    pub question: Option<String>,
    /// How many of the run's confirmations are approved.
    pub approvals: usize,
    /// What is then decided, a case at a time, and why.
    pub decisions: Vec<(Remedy, String)>,
    /// The values of an `edit`.
    pub edit: BTreeMap<String, String>,
    /// How long each decision takes [default: 20 to 50].
    pub seconds: Option<i64>,
    /// An action, and what the run has taught about it.
    pub lesson: Option<(String, String)>,
    /// An incident that is then opened.
    pub incident: Option<Reported>,
    /// Whether a reconciliation then goes through the run.
    pub reconcile: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reported {
    pub title: String,
    pub query: String,
    pub note: String,
}

/// In `step` and `shop`, `{i}` is the item's number and `"{amount}"` a sum that varies.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Many {
    size: usize,
    step: Value,
    #[serde(default)]
    shop: BTreeMap<String, Value>,
    /// Parameters that differ, by the item's number.
    except: BTreeMap<String, serde_json::Map<String, Value>>,
}

impl Many {
    pub fn steps(&self, shop: &Shop) -> Value {
        let step = |i: usize| {
            let amount = 450 + (i * i * 37 % 23) * (i * 11 % 7 + 4) * 10;
            let fill = |text: &str| text.replace("\"{amount}\"", &amount.to_string()).replace("{i}", &i.to_string());
            let filled = |value: &Value| serde_json::from_str::<Value>(&fill(&value.to_string())).unwrap_or_default();
            self.shop.iter().for_each(|(path, fields)| shop.put(&fill(path), filled(fields)));
            let mut step = filled(&self.step);
            for (name, value) in self.except.get(&i.to_string()).into_iter().flatten() {
                step["params"][name] = value.clone();
            }
            step
        };
        (1..=self.size).map(step).collect()
    }
}

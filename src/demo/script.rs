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

/// In `step`, `shop` and `except`, `{i}` is the item's number. `"{amount}"`, `{email}`, `{iban}` and `{reason}` vary with it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Many {
    size: usize,
    step: Value,
    #[serde(default)]
    shop: BTreeMap<String, Value>,
    /// Parameters that differ, by the numbers of their items, with spaces between.
    except: BTreeMap<String, serde_json::Map<String, Value>>,
}

const FIRST_NAMES: [&str; 11] =
    ["ada", "emil", "hana", "ines", "jonas", "lena", "omar", "priya", "sofia", "tomas", "yusuf"];
const LAST_NAMES: [&str; 7] = ["berg", "costa", "kaya", "novak", "okafor", "silva", "tanaka"];
const DOMAINS: [&str; 5] = ["mail.example", "post.example", "mail.example", "acme-partners.example", "post.example"];
const REASONS: [&str; 4] = ["late", "damaged", "late", "missing"];

impl Many {
    pub fn steps(&self, shop: &Shop) -> Value {
        let step = |i: usize| {
            for (path, fields) in &self.shop {
                shop.put(&filled(path, i), filled_value(fields, i));
            }
            let mut step = filled_value(&self.step, i);
            let exceptions = self.except.iter().filter(|(items, _)| items.split(' ').any(|item| item.parse() == Ok(i)));
            for (name, value) in exceptions.flat_map(|(_, params)| params) {
                step["params"][name] = filled_value(value, i);
            }
            step
        };
        (1..=self.size).map(step).collect()
    }
}

fn filled_value(value: &Value, i: usize) -> Value {
    serde_json::from_str(&filled(&value.to_string(), i)).expect("the demo's own script")
}

fn filled(text: &str, i: usize) -> String {
    let pick = |words: &[&'static str]| words[i % words.len()];
    let amount = 450 + (i * i * 37 % 23) * (i * 11 % 7 + 4) * 10;
    let email = format!("{}.{}{}@{}", pick(&FIRST_NAMES), pick(&LAST_NAMES), 60 + i / 77, pick(&DOMAINS));
    let iban = format!("DE{}{:018}", 10 + i % 89, i as u64 * 382_919_401_277_113 % 10_u64.pow(18));
    text.replace("\"{amount}\"", &amount.to_string())
        .replace("{email}", &email)
        .replace("{iban}", &iban)
        .replace("{reason}", pick(&REASONS))
        .replace("{i}", &i.to_string())
}

//! A run as a file that `contract test` replays.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::ContractTest;
use super::replay::{Change, Recorded, changes};
use crate::contract::{Action, Contract};
use crate::domain::call::http::Body;
use crate::domain::call::wire::{Delivery, ReplyParts};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::visible_json;
use crate::home::{read_text, write_whole};
use crate::planner::Planning;

const FORMAT: &str = "indoubt-fixture/1";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixture {
    format: String,
    #[serde(default)]
    about: String,
    steps: Vec<Recorded>,
}

impl Fixture {
    /// It expects what the run's own contract makes of `steps`. Lists keep other writes' records only `with_others`.
    pub async fn of(
        planning: &Planning,
        run: &Run,
        steps: Vec<&Step>,
        about: String,
        with_others: bool,
    ) -> Result<Fixture> {
        let contract = planning.registry.contract(run.proposal.contract_version).await?;
        let mut all = Vec::new();
        for step in steps {
            let gone = || Kind::NotFound.because(format!("the store no longer holds the payloads of run {}", run.id));
            let mut recorded = Recorded::of(planning, run, step).await?.ok_or_else(gone)?;
            let ours = Vec::from_iter(step.external_ids().cloned().chain([step.id.to_string()]));
            let is_listed = |_: &&mut _| step.spec.has_probe && !with_others;
            recorded.looks.iter_mut().filter(is_listed).for_each(|exchange| only_ours(&mut exchange.delivery, &ours));
            recorded.expect = expectation(&recorded, &contract).await;
            all.push(recorded);
        }
        match all.is_empty() {
            true => Err(Kind::Invalid.because("it has no writes of its own to make a fixture of")),
            false => Ok(Fixture { format: FORMAT.into(), about, steps: all }),
        }
    }

    pub fn text(&self) -> String {
        visible_json(&serde_json::to_string_pretty(self).unwrap_or_default()) + "\n"
    }

    fn read(file: &Path) -> Result<Fixture> {
        let text = read_text(file, 4 * limits::BODY_BYTES)?;
        let not_one = |why| Kind::Malformed.because(format!("{} is not a fixture: {why}", file.display()));
        let format = Json::parse(&text).map_err(|error| not_one(error.cause))?.get("format").map(Json::plain);
        if format.as_deref() != Some(FORMAT) {
            return Err(not_one(format!("its `format` is not {FORMAT}"))
                .hint("`indoubt audit export --format fixture` writes one."));
        }
        let fixture: Fixture = serde_json::from_str(&text).map_err(|error| not_one(error.to_string()))?;
        match fixture.steps.is_empty() || fixture.steps.iter().any(|step| step.expect.fields().next().is_none()) {
            true => Err(not_one("it needs steps, and each an `expect`".into())),
            false => Ok(fixture),
        }
    }
}

/// Rules would judge a mask in a value's place, so such a verdict is left out.
async fn expectation(step: &Recorded, contract: &Contract) -> Json {
    let made = step.replay(contract).await;
    let action = contract.actions.get(&step.action);
    let is_blind = step.is_masked() && action.is_some_and(Action::has_rules) && made.get("request").is_some();
    Json::object(made.fields().filter(|(part, _)| !is_blind || *part != "verdict").map(|(part, it)| (part, it.clone())))
}

/// Leaves out the listed records that hold none of `ids`.
fn only_ours(delivery: &mut Delivery, ids: &[String]) {
    fn holds(json: &Json, ids: &[String]) -> bool {
        let mut inner = json.items().iter().chain(json.fields().map(|(_, value)| value));
        matches!(json, Json::String(_) | Json::Number(_)) && ids.iter().any(|id| is_named(&json.plain(), id))
            || inner.any(|it| holds(it, ids))
    }
    fn is_named(text: &str, id: &str) -> bool {
        text == id || (id.len() >= 16 && text.contains(id))
    }
    fn prune(json: &mut Json, ids: &[String]) {
        match json {
            Json::Array(items) => items.retain(|item| holds(item, ids)),
            Json::Object(fields) => {
                // What a record holds belongs to it, whatever its id.
                let is_wrapper = !fields.contains_key("id");
                fields.retain(|_, value| !is_wrapper || value.get("id").is_none() || holds(value, ids));
                fields.values_mut().for_each(|value| prune(value, ids));
            }
            // An MCP server's text may be JSON too.
            Json::String(text) if let Ok(mut inner @ (Json::Array(_) | Json::Object(_))) = Json::parse(text) => {
                prune(&mut inner, ids);
                *text = inner.to_string();
            }
            _ => {}
        }
    }
    match delivery {
        Delivery::Answered(reply) if let Ok(mut body) = reply.json() => {
            prune(&mut body, ids);
            reply.set_json(body);
        }
        Delivery::Answered(reply) => *reply.parts_mut().1 = Body::Text("{".into()),
        Delivery::Lost { partial, .. } => *partial = None,
        Delivery::NotSent { .. } | Delivery::TurnedAway { .. } | Delivery::SessionOver => {}
    }
}

impl ContractTest<'_> {
    /// To `accept` is to rewrite what it expects.
    pub async fn replay(&mut self, file: &Path, accept: bool) -> Result<()> {
        let mut fixture = Fixture::read(file)?;
        let mut faults = Vec::new();
        for step in &mut fixture.steps {
            let made = step.replay(self.contract).await;
            let in_words = |Change { part, was, now }| {
                let words = format!(
                    "{} {part}: expected “{was}”, but got “{}”",
                    step.action,
                    now.as_deref().unwrap_or("nothing")
                );
                words.replace('\n', " ")
            };
            faults.extend(changes(&step.expect, &made).into_iter().map(in_words));
            step.expect = expectation(step, self.contract).await;
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if faults.is_empty() {
            self.note(&name, "fixture", Ok("it replays as expected"));
        } else if accept {
            write_whole(file, fixture.text().as_bytes())?;
            self.note(&name, "fixture", Ok("what it expects has been rewritten"));
        } else {
            faults.into_iter().for_each(|fault| self.fail(&name, "fixture", fault));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::call::http::HttpReply;
    use crate::domain::call::wire::Reply;

    #[test]
    fn other_records_are_left_out_inside_a_list_and_beside_it() {
        let body =
            r#"{"data":[{"id":"a"},{"id":"b"}],"latest":{"id":"b"},"own":{"id":"a","of":{"id":"c"}},"page":{"n":1}}"#;
        let reply = Reply::Http(HttpReply::new(200, body));
        let mut delivery = Delivery::Answered(reply);
        only_ours(&mut delivery, &["a".into()]);
        assert_eq!(
            delivery.reply().unwrap().body().lossy(),
            r#"{"data":[{"id":"a"}],"own":{"id":"a","of":{"id":"c"}},"page":{"n":1}}"#
        );
    }
}

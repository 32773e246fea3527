//! The requests and replies of a case, as they went over the wire.

use serde::{Deserialize, Serialize};

use crate::domain::call::wire::{Delivery, Exchange, Request};
use crate::domain::state::step::Step;
use crate::domain::value::error::Result;
use crate::domain::value::ids::CaseId;
use crate::domain::value::json::Json;
use crate::domain::value::time::Time;
use crate::operator::case_file::CaseFile;
use crate::operator::local::LocalService;

const SHOWN_ATTEMPTS: usize = 5;
const ERASED: &str = "(no longer in the store)";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawSection {
    pub heading: String,
    pub lines: Vec<String>,
}

impl LocalService {
    pub(in crate::operator) async fn raw(&self, case: CaseId) -> Result<Vec<RawSection>> {
        let CaseFile::Run(mut file) = self.file(case).await? else { return Ok(Vec::new()) };
        file.catch_up(&self.store).await?;
        let run = file.run.clone();
        let ours = run.steps_of(run.case(file.id).unwrap_or(file.case())).map(|step| step.id).collect::<Vec<_>>();
        let steps: Vec<&Step> = run
            .steps()
            .filter(|step| ours.iter().any(|id| [Some(step.id), step.spec.parent].contains(&Some(*id))))
            .collect();
        let mut sections = Vec::new();
        for step in steps {
            let skipped = step.attempts.len().saturating_sub(SHOWN_ATTEMPTS);
            let attempts = &step.attempts[skipped..];
            let observation =
                step.last_probe.as_ref().and_then(|(at, observation)| Some((*at, observation.exchanges?)));
            let callbacks = Vec::from_iter(step.news.iter().rev().filter_map(|news| news.body).take(SHOWN_ATTEMPTS));
            let replies = attempts.iter().filter_map(|attempt| attempt.answer.as_ref()?.external_response);
            let replies = replies.chain(callbacks.clone());
            file.load(
                &self.store,
                replies.chain(step.plan.request).chain(observation.map(|(_, exchanges)| exchanges)).collect(),
            )
            .await?;
            let clock = |time: Time| time.local(&self.zone, self.clock.now());
            let lines =
                file.payloads.get(step.plan.request).map_or(vec![ERASED.into()], |request: Request| request.lines());
            sections
                .push(RawSection { heading: format!("{} to {}", step.spec.action, step.spec.system_name()), lines });
            for attempt in attempts {
                let lines = match &attempt.answer {
                    None => vec!["(no answer yet)".into()],
                    Some(answer) => (file.payloads.get(answer.external_response))
                        .map_or_else(|| vec![format!("({})", answer.summary)], |delivery: Delivery| delivery.lines()),
                };
                sections.push(RawSection {
                    heading: format!("Reply to attempt {}, sent at {}", attempt.permit.attempt, clock(attempt.at)),
                    lines,
                });
            }
            for body in callbacks.into_iter().rev() {
                let line = file.payloads.get::<Json>(body).map_or(ERASED.into(), |body| body.to_string());
                sections.push(RawSection {
                    heading: format!("Callback from {}", step.spec.system_name()),
                    lines: vec![line],
                });
            }
            if let Some((at, exchanges)) = observation {
                for Exchange { request, delivery } in file.payloads.get::<Vec<Exchange>>(exchanges).unwrap_or_default()
                {
                    let lines = [request.lines(), delivery.lines()].concat();
                    sections.push(RawSection { heading: format!("Look at {}", clock(at)), lines });
                }
            }
        }
        Ok(sections)
    }
}

//! What a guard does for the calls that it holds.

use super::AgentSession;
use crate::connector::mcp::LoggedCall;
use crate::domain::state::run::Input;
use crate::domain::types::call_session::{CallStanding, SessionNews};
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

const CALL_CHARS: usize = 200;

impl AgentSession {
    /// Records `news` in the run of a held call, and returns how that call stands.
    pub async fn tell_held_call(&self, id: RunId, news: SessionNews) -> Result<CallStanding> {
        let mut run = self.store.run(id).await?;
        self.runs.apply(&mut run, &Input::Session(news), &self.actor(), |_| {}).await?;
        Ok(run.call_standing())
    }

    /// `calls` as a case lists them, with the sensitive values of `system` masked.
    pub async fn calls_in_words(&self, system: &str, calls: &[LoggedCall]) -> Result<Vec<String>> {
        let contract = self.contract().await?;
        let mut masker = self.masker()?;
        let mut all = Vec::new();
        for LoggedCall { tool, arguments, .. } in calls {
            let arguments = match arguments.as_deref().map(Json::parse_remote) {
                Some(Ok(arguments)) => {
                    for action in contract.actions.values().filter(|action| action.system == system) {
                        masker.learn_params(&arguments, &action.sensitive.fields);
                    }
                    masker.words(&arguments.to_string())
                }
                _ => "(with long arguments)".into(),
            };
            let call = clip(&format!("{tool} {arguments}"), CALL_CHARS);
            all.retain(|earlier| *earlier != call);
            all.push(call);
        }
        Ok(all)
    }
}

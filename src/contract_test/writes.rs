//! The part of a test that writes: does a sandbox take the contract's requests, and do they do what it says?

use std::time::Duration;

use super::ContractTest;
use super::sandbox::{View, flaws_of};
use crate::contract::{Access, Action, Since, Vars};
use crate::domain::call::outcome::{Outcome, classify};
use crate::domain::types::callback::Stage;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::Strength;
use crate::domain::value::diff;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

impl ContractTest<'_> {
    pub(super) async fn try_write(&mut self, action: &Action, mut vars: Vars) {
        if action.draft.is_some() {
            let drafted = self.try_draft(action, vars).await;
            self.note(&action.name, "draft", drafted.as_ref().map(|_| "it has no effect").map_err(String::clone));
            let Ok(drafted) = drafted else { return };
            vars = drafted;
        }
        let result = match self.send(action, &vars).await {
            Ok(result) => result,
            Err(why) => return self.fail(&action.name, "write", why),
        };
        let needed = action.undo.iter().flat_map(|undo| undo.needed_results()).filter(|path| result.at(path).is_none());
        let needed = Vec::from_iter(needed.map(|path| format!("its reply has no {path}, which the undo needs")));
        self.try_body((&action.name, "write"), &result, [needed, flaws_of(&action.fields, [&result], &vars)].concat());
        // A probe is for a write whose reply was lost, so it must do without that if it can.
        if action.probes_by_result() {
            vars.result = Some(result.clone());
        }
        self.try_effect(action, &vars).await;
        if self.contract.idempotency_window(action).is_some() && action.probe.is_some() {
            let again = self.try_again(action, &vars).await;
            self.note(&action.name, "idempotency", again);
        }
        vars.result = Some(result);
        if action.undo.is_some() {
            match self.try_undo(action, &vars).await.transpose() {
                Some(outcome) => self.note(&action.name, "undo", outcome),
                None => {
                    self.skip(&action.name, "undo", "it was accepted, but no `read` or `probe` can show its effect")
                }
            }
        }
    }

    async fn send(&self, action: &Action, vars: &Vars) -> Result<Json, String> {
        let request = self.contract.prepare(action, vars, self.contract, 0).request?;
        let endpoint = self.connector.authorize(self.sandbox(&action.system, Access::Write)?.endpoint).await?;
        let began = self.connector.clock.now();
        let delivery = self.connector.deliver(&endpoint, &request).await;
        let now = self.connector.clock.now();
        match classify(&delivery, now - began, now, |reply, body| action.judge_reply(vars, reply, body)) {
            answer if answer.outcome == Outcome::Applied => delivery.reply()?.json(),
            answer => Err(format!("the sandbox did not take {} ({}): {}", action.name, answer.outcome, answer.summary)),
        }
    }

    /// Another action with `params`, and its target as it is.
    async fn child(&self, name: &str, params: &Json) -> Result<(&Action, Vars), String> {
        let action = self.contract.action(name).map_err(|error| error.cause)?;
        let vars = self.vars(self.new_step(), &action.params, params)?;
        let before = self.view(action, &vars).await?.snapshot;
        Ok((action, vars.with_before(before)))
    }

    /// Looks until `judge` is content, or the patience has run out.
    async fn until<T>(
        &self,
        action: &Action,
        vars: &Vars,
        judge: impl Fn(&View) -> Result<T, String>,
    ) -> Result<T, String> {
        let deadline = tokio::time::Instant::now() + self.patience.duration();
        loop {
            match self.view(action, vars).await.and_then(|view| judge(&view)) {
                Err(_) if tokio::time::Instant::now() < deadline => tokio::time::sleep(BETWEEN_LOOKS).await,
                judged => return judged,
            }
        }
    }

    async fn try_draft(&self, action: &Action, mut vars: Vars) -> Result<Vars, String> {
        let Some(draft) = &action.draft else { return Ok(vars) };
        let (maker, its_vars) = self.child(&draft.action, &draft.params(&vars)?).await?;
        let result = self.send(maker, &its_vars).await?;
        if let Some(path) = action.draft_fields().iter().find(|path| result.at(path).is_none()) {
            return Err(format!("its reply has no {path}, which the write needs"));
        }
        vars.draft = Some(result);
        let View { snapshot, records } = self.view(action, &vars).await?;
        let before = vars.before().or(snapshot.as_ref().map(|it| &it.state)).cloned();
        let was_read = vars.before().is_some();
        let expect = action.read.as_ref().and_then(|read| read.expect(&vars));
        let has_changed = |(now, expect): (&Json, &Json)| match &before {
            Some(before) if was_read => !now.narrowed_to(expect).same(&before.narrowed_to(expect)),
            _ => now.shows(expect),
        };
        match records.is_some_and(|it| !it.is_empty())
            || snapshot.as_ref().map(|it| &it.state).zip(expect.as_ref()).is_some_and(has_changed)
        {
            true => Err("it has an effect before it is confirmed".into()),
            false => Ok(vars.with_before(snapshot)),
        }
    }

    async fn try_effect(&mut self, action: &Action, vars: &Vars) {
        if let Some(probe) = &action.probe {
            let judge = |view: &View| {
                let records =
                    view.records.as_deref().ok_or_else(|| probe.request(vars, None).err().unwrap_or_default())?;
                match probe.judge(records, &probe.wanted(vars)?, true, Span::ZERO) {
                    (Finding::Applied, _) => Ok(records[0].clone()),
                    (Finding::Differs, why) => Err(why),
                    _ => Err("it cannot find its own write".into()),
                }
            };
            let found = self.until(action, vars, judge).await;
            self.note(&action.name, "probe", found.as_ref().map(|_| "it finds its own write").map_err(String::clone));
            if let Some((ending, record)) = action.ending.as_ref().zip(found.ok()) {
                let mut ended = vars.clone();
                ended.result = Some(record);
                let stage = ending.trouble(&ended).map_or_else(|| Ok(ending.stage(&ended)), Err);
                self.note(&action.name, "async", stage.clone().map(|stage| format!("its record reads as {stage}")));
                if stage != Ok(Stage::Succeeded) {
                    return;
                }
            }
        }
        if let Some(expect) = action.read.as_ref().and_then(|read| read.expect(vars)) {
            let judge = |view: &View| match diff::in_words(
                &expect,
                &view.snapshot.clone().map(|it| it.state).unwrap_or_default(),
            ) {
                None => Ok("the target shows it"),
                Some(fields) => Err(format!("afterwards the target has another {fields} than `expect` says")),
            };
            let shown = self.until(action, vars, judge).await;
            self.note(&action.name, "effect", shown);
        }
    }

    async fn try_again(&self, action: &Action, vars: &Vars) -> Result<&'static str, String> {
        self.send(action, vars).await?;
        match self.view(action, vars).await?.records.map_or(0, |records| records.len()) {
            0 | 1 => Ok("the same key made no second record"),
            _ => Err("the same key made a second record, so a resend is not safe".into()),
        }
    }

    /// `None` if nothing can show what it did.
    async fn try_undo(&self, action: &Action, vars: &Vars) -> Result<Option<&'static str>, String> {
        let Some(undo) = &action.undo else { return Ok(None) };
        let done = self.view(action, vars).await?;
        let expect = action.read.as_ref().and_then(|read| read.expect(vars));
        let seen = expect.as_ref().zip(done.snapshot.as_ref()).filter(|_| undo.is_restore());
        let since = seen.map(|(expect, now)| Since { expect, now: &now.state, taken: &[], was_seen: true });
        let (undoer, its_vars) = self.child(&undo.action, &undo.plan(action, vars, since.as_ref())?.params).await?;
        self.send(undoer, &its_vars).await?;
        let nothing = || "it is accepted, but changes nothing".to_owned();
        let its_own = undoer.read.as_ref().and_then(|read| read.expect(&its_vars));
        let state = |view: &View| view.snapshot.as_ref().map(|snapshot| snapshot.state.clone());
        let shown = match its_own {
            _ if undo.strength == Strength::Fake => return Ok(Some("it is accepted, and declared as fake")),
            _ if expect.as_ref().zip(vars.before()).is_some_and(|(expect, before)| before.shows(expect)) => {
                return Err("the sample's target was as the write leaves it, so there is nothing to undo".into());
            }
            Some(expect) => {
                let shows = |view: &View| {
                    state(view).is_some_and(|state| state.shows(&expect)).then_some(()).ok_or_else(nothing)
                };
                self.until(undoer, &its_vars, shows).await
            }
            None if done == View::default() => return Ok(None),
            None => {
                let differs = |view: &View| {
                    (state(view) != state(&done) || view.records != done.records).then_some(()).ok_or_else(nothing)
                };
                self.until(action, vars, differs).await
            }
        };
        shown.map(|()| Some("the sandbox shows it"))
    }
}

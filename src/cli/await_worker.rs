//! Waits for a worker to take what a command has handed in. Where none is running, the command does the work itself.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::context::Context;
use super::{output, signals};
use crate::app::App;
use crate::domain::state::run::{Report, Run};
use crate::domain::types::run::RunState;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId};
use crate::operator::{Asked, DecisionState, OperatorSession, no_worker_to_ask};
use crate::worker::Worker;

/// How long a running worker gets to take it. That worker may have credentials that this shell lacks.
const TAKEN_WITHIN: Duration = Duration::from_secs(3);
/// How long a command waits to print what a running worker has made of its run.
const OUTCOME_WITHIN: Duration = Duration::from_secs(2);
const BETWEEN_REDRAWS: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Applied,
    Waiting,
}

impl State {
    pub fn or_else(self, applied: String) -> String {
        if self == State::Applied { applied } else { "It is recorded, waiting for a worker.".into() }
    }
}

pub async fn until_taken(context: &Context, session: &OperatorSession, id: DecisionId) -> Result<State> {
    if session.live_workers().await? > 0 {
        let _ = tokio::time::timeout(TAKEN_WITHIN, session.until_taken(id)).await;
    }
    if let (Some(worker), DecisionState::Waiting) = (context.worker().await?, session.fate_of(id).await?) {
        worker.apply_decisions().await?;
    }
    match session.fate_of(id).await? {
        DecisionState::Refused(why) => Err(Kind::Conflict.because(why)),
        DecisionState::Applied(_) => Ok(State::Applied),
        DecisionState::Waiting => Ok(State::Waiting),
    }
}

/// Waits for a worker's answer. Where none is running, this home answers.
pub async fn answer<T: DeserializeOwned>(context: &Context, session: &OperatorSession, asked: Asked<T>) -> Result<T> {
    let order = asked.order;
    while session.fate_of(order).await? == DecisionState::Waiting {
        if let Some(worker) = own_worker(context).await? {
            worker.answer_questions().await?;
        } else if session.live_workers().await? == 0 {
            return Err(no_worker_to_ask());
        } else {
            let _ = tokio::time::timeout(TAKEN_WITHIN, session.until_taken(order)).await;
        }
    }
    session.answer(asked).await
}

/// This home's own worker, if it has the keys and no other is running.
pub async fn own_worker(context: &Context) -> Result<Option<Arc<Worker>>> {
    let Some(app) = context.local_app().await? else { return Ok(None) };
    let is_needed = !app.store.has_live_worker(app.now()).await?;
    Ok(Worker::new(app).ok().filter(|_| is_needed))
}

/// `others` are further runs that have been given work along with `id`.
pub async fn follow(context: &Context, session: &OperatorSession, id: RunId, others: &[RunId]) -> Result<Report> {
    if let Some(app) = context.local_app().await? {
        return follow_in_store(app, id, others).await;
    }
    let mut changes = session.changes();
    let deadline = Instant::now() + OUTCOME_WITHIN;
    loop {
        let report = session.report(id).await?;
        if report.state != RunState::Running || report.paused || Instant::now() >= deadline {
            return Ok(report);
        }
        let _ = timeout_at(deadline, changes.changed()).await;
    }
}

pub async fn follow_in_store(app: &Arc<App>, id: RunId, others: &[RunId]) -> Result<Report> {
    if let Ok(worker) = Worker::new(app) {
        let stop = signals::stop()?;
        let work = async {
            for id in [&id].into_iter().chain(others) {
                // What was asked for is stored by now, so trouble from here on must not read as a refusal.
                if let Err(error) = follow_one(app, &worker, *id).await {
                    output::warn(&format!("run {id} is stored, but could not be taken further: {}", error.in_full()));
                }
            }
        };
        let stop_in_order = async {
            stop.await;
            worker.start_nothing_new();
            std::future::pending().await
        };
        tokio::select! {
            () = work => {}
            () = stop_in_order => {}
            () = show_progress(app, id) => {}
        }
    }
    report(app, id).await
}

/// A worker that serves comes first, since it outlasts the command. What none has leased, this home does itself.
async fn follow_one(app: &App, worker: &Arc<Worker>, id: RunId) -> Result<()> {
    if !app.store.has_live_worker(app.now()).await? {
        return worker.carry_on(id).await;
    }
    let mut run = app.store.run(id).await?;
    let mut changes = app.store.changes();
    let deadline = Instant::now() + OUTCOME_WITHIN;
    let is_sending = |run: &Run| run.active_steps().any(|step| step.state == StepState::Sending);
    while (run.due_at() <= app.now() || is_sending(&run)) && Instant::now() < deadline {
        let _ = timeout_at(deadline, changes.changed()).await;
        app.store.catch_up(&mut run).await?;
    }
    if run.due_at() <= app.now() { worker.take_over(id).await } else { Ok(()) }
}

/// Draws only on a terminal, and only for a batch. It never returns.
async fn show_progress(app: &App, id: RunId) {
    let mut bar = None;
    loop {
        tokio::time::sleep(BETWEEN_REDRAWS).await;
        if let Ok(to_go @ 1..) = app.store.to_go(id).await {
            let style =
                ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len}").expect("a fixed template");
            let bar = bar.get_or_insert_with(|| ProgressBar::new(to_go as u64).with_style(style));
            bar.set_position(bar.length().unwrap_or_default().saturating_sub(to_go as u64));
        }
    }
}

pub async fn report(app: &App, id: RunId) -> Result<Report> {
    let run = app.store.run(id).await?;
    let waits_for_one = (run.state == RunState::Running && !run.paused) || run.collecting_case().is_some();
    if waits_for_one {
        warn_if_no_worker(app).await?;
    }
    app.runs.report(&run).await
}

pub async fn warn_if_no_worker(app: &App) -> Result<()> {
    if !app.store.has_live_worker(app.now()).await? {
        output::warn("there is more to do, and no worker is running: start `indoubt serve`");
    }
    Ok(())
}

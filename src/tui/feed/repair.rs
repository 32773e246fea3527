//! The background work of the repair sheet: reading what would be done, and handing in what was committed.

use std::sync::Arc;

use crate::domain::projection::query::Query;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::types::breaker::Scope;
use crate::domain::types::command::CommandKind;
use crate::domain::types::incident::IncidentChange;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::text::{count, grouped, list, sentence};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::{OperatorSession, UndoPreview, no_worker_to_ask};
use crate::render::keymap::{Action, key_for};
use crate::tui::repair::{Correction, Preparation, Repair, Repaired, Subject};

/// A question would otherwise wait for good.
async fn require_worker(session: &OperatorSession) -> Result<()> {
    if session.live_workers().await? == 0 {
        return Err(no_worker_to_ask());
    }
    Ok(())
}

pub async fn check(session: &OperatorSession, write: &WriteRow) -> Result<Note> {
    require_worker(session).await?;
    session.answer(session.ask_to_check(write).await?).await
}

pub async fn preview_undo(session: &OperatorSession, writes: Vec<WriteRow>) -> Result<UndoPreview> {
    require_worker(session).await?;
    let findings = session.answer(session.ask_to_preview_undo(&writes).await?).await?;
    Ok(UndoPreview::new(writes, findings))
}

pub async fn prepare(session: &OperatorSession, what: Preparation) -> Result<Subject> {
    let undo = async |writes, incident| {
        Ok(Subject::Undo { preview: Arc::new(preview_undo(session, writes).await?), incident })
    };
    match what {
        Preparation::Undo(mut writes) => {
            writes.sort_by_key(|write| std::cmp::Reverse((write.at, write.id)));
            undo(writes, None).await
        }
        Preparation::UndoOfQuery { query, incident } => {
            Query::parse_whole(&query)?;
            let writes = session.writes_to_undo(query).await?;
            if writes.is_empty() {
                return Err(Kind::NotFound
                    .because("the search finds no write to undo")
                    .hint("An undo is never undone."));
            }
            undo(writes, incident).await
        }
        Preparation::CorrectionForms(id) => {
            let forms = session.correction_forms(id).await?;
            Ok(Subject::ChoiceOfCorrection { write: session.write(id).await?, forms, selected: 0 })
        }
        Preparation::Correction(correction) => {
            require_worker(session).await?;
            let Correction { write, action, values } = &*correction;
            let preview = session.answer(session.ask_to_preview_correction(write, action, values).await?).await?;
            Ok(Subject::Correction(*correction, preview))
        }
        Preparation::Reopening(case) => session.reopening(case).await.map(Subject::Reopening),
    }
}

pub async fn hand_in(session: &OperatorSession, repair: Repair) -> Result<Repaired> {
    let mut new_incident = None;
    let order = async |command| session.until_taken(session.order(command, None).await?).await;
    let names = |agents: &[Name]| list(agents.iter().map(Name::as_str));
    let note = match repair {
        Repair::Undo(preview, reason) => undo(session, &preview, &reason).await?,
        Repair::Correct(correction, preview, reason) => {
            let Correction { write, action, values } = *correction;
            session.until_taken(session.correct(&write, &action, &values, &preview, &reason).await?.0).await?;
            let whereabouts =
                if preview.waits_because.is_empty() { "is on its way" } else { "waits in the Confirm queue" };
            Tone::Good.note(format!("The correction {whereabouts}."))
        }
        Repair::Reopen(reopening, reason) => {
            session.until_taken(session.reopen(&reopening, &reason).await?).await?;
            Tone::Good.note(format!("The case is open again: {}", reopening.title))
        }
        Repair::Pause(agents, reason) => {
            for agent in &agents {
                order(CommandKind::Pause { scope: Scope::Agent, name: agent.to_string(), reason: reason.clone() })
                    .await?;
            }
            Tone::Good.note(format!("You have paused {}.", names(&agents)))
        }
        Repair::Resume(agents) => {
            for agent in &agents {
                order(CommandKind::Resume { scope: Scope::Agent, name: agent.to_string() }).await?;
            }
            Tone::Good.note(format!("You have resumed {}.", names(&agents)))
        }
        Repair::OpenIncident { title, query } => {
            let (order, id) = session.open_incident(&title, &query).await?;
            session.until_taken(order).await?;
            new_incident = Some(id);
            Tone::Good.note(format!("The incident is open. {} lists them all.", key_for(Action::IncidentsTab)))
        }
        Repair::ChangeIncident(page, change, text) => {
            session.until_taken(session.change_incident(&page, change, &text).await?).await?;
            Tone::Good.note(if change == IncidentChange::Closed {
                "The incident is closed."
            } else {
                "The note is on record."
            })
        }
    };
    Ok(Repaired { note, new_incident })
}

async fn undo(session: &OperatorSession, preview: &UndoPreview, reason: &str) -> Result<Note> {
    let left_out = session.left_out_of_undo(&session.undo(preview, reason).await?).await?;
    let asked = format!(
        "You have asked to undo {}.",
        count(preview.undoable().count().saturating_sub(left_out.len()), "write")
    );
    Ok(match left_out.first() {
        None => Tone::Good.note(asked),
        Some((_, finding)) => {
            let why = finding.why.as_deref().map(sentence).unwrap_or_default();
            Tone::Warning.note(format!("{asked} {} had moved on since the preview. {why}", grouped(left_out.len())))
        }
    })
}

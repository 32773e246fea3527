//! The sheet on which damage is put right: an undo, a correction, a case reopened, or an agent paused.
//!
//! It first shows what would be done, and then asks for the one answer that commits exactly that.

mod keys;

use std::sync::Arc;

use super::form::{Fill, Form};
use crate::domain::projection::write_row::WriteRow;
use crate::domain::state::run::Reopening;
use crate::domain::types::incident::IncidentChange;
use crate::domain::types::repair::{CorrectionPreview, CorrectionValues};
use crate::domain::value::ids::{CaseId, Name, RunId, StepId};
use crate::domain::value::text::{count, list};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::{CorrectionForm, IncidentPage, Safeguard, UndoPreview};
use crate::render::theme::Role;
use crate::render::{self, Body, Text, Wrap, repair, text};

const UNDO_REASONS: [&str; 2] = ["The agent should not have done this", "The customer asked for it"];
const CORRECTION_REASONS: [&str; 2] = ["The first write was wrong", "The customer asked for it"];
const REOPENING_REASONS: [&str; 2] = ["It was decided by mistake", "New facts have come to light"];

/// What has to be read before a sheet can show anything.
pub enum Preparation {
    Undo(Vec<WriteRow>),
    /// `incident` is the title of the incident whose query it is.
    UndoOfQuery {
        query: String,
        incident: Option<String>,
    },
    CorrectionForms(StepId),
    Correction(Box<Correction>),
    Reopening(CaseId),
}

#[derive(Clone)]
pub struct Correction {
    pub write: WriteRow,
    pub action: String,
    pub values: CorrectionValues,
}

#[derive(Clone)]
pub enum Subject {
    Reading,
    Undo { preview: Arc<UndoPreview>, incident: Option<String> },
    ChoiceOfCorrection { write: WriteRow, forms: Vec<CorrectionForm>, selected: usize },
    ValuesOfCorrection { write: WriteRow, form: CorrectionForm },
    Correction(Correction, CorrectionPreview),
    Reopening(Reopening),
    Pause { agents: Vec<Name>, reason: String },
    Resume(Vec<Name>),
}

/// What is signed and handed in. Each text is the operator's reason or note.
pub enum Repair {
    Undo(Arc<UndoPreview>, String),
    Correct(Box<Correction>, CorrectionPreview, String),
    Reopen(Box<Reopening>, String),
    Pause(Vec<Name>, String),
    Resume(Vec<Name>),
    OpenIncident { title: String, query: String },
    ChangeIncident(Arc<IncidentPage>, IncidentChange, String),
}

pub struct Repaired {
    pub note: Note,
    pub new_incident: Option<RunId>,
}

pub struct RepairSheet {
    pub subject: Subject,
    /// `None` while there is nothing to answer.
    pub form: Option<Form>,
    /// When it last asked for something to be read, which tells that answer from an earlier one.
    asked_at: Time,
    shown_at: Option<Time>,
    has_shown_end: bool,
    /// What Esc goes back to, the latest last.
    earlier: Vec<(Subject, Option<Form>)>,
}

impl Subject {
    /// Pauses the incident's agents, or resumes them once all are paused. `None` if it has no agent.
    pub fn pause_or_resume(page: &IncidentPage) -> Option<Subject> {
        let names = |paused| Vec::from_iter(page.agents.iter().filter(|it| it.1 == paused).map(|it| it.0.clone()));
        match (names(false), names(true)) {
            (agents, _) if !agents.is_empty() => {
                Some(Subject::Pause { agents, reason: incident_as_reason(&page.incident.title) })
            }
            (_, paused) => (!paused.is_empty()).then_some(Subject::Resume(paused)),
        }
    }

    fn form(&self) -> Option<Form> {
        let yes = |impact| Form::new(impact, Vec::new(), Safeguard::Yes { reason: String::new() }, Fill::Every);
        Some(match self {
            Subject::Reading | Subject::ChoiceOfCorrection { .. } => return None,
            Subject::Undo { preview, incident } => {
                preview.undoable().next()?;
                let own = incident.as_deref().map(incident_as_reason);
                Form::for_reason(
                    repair::undo_impact(preview),
                    &Vec::from_iter(own.as_deref().into_iter().chain(UNDO_REASONS)),
                )
            }
            Subject::ValuesOfCorrection { form, .. } => {
                let nothing = Safeguard::Nothing { reason: String::new() };
                Form::new("You see the request before it is sent.", form.fields.clone(), nothing, Fill::Any)
            }
            Subject::Correction(_, preview) => {
                Form::for_reason(repair::correction_impact(preview), &CORRECTION_REASONS)
            }
            Subject::Reopening(reopening) => Form::for_reason(reopening.outcome.as_ref().ok()?, &REOPENING_REASONS),
            Subject::Pause { .. } => yes("Its new writes wait, and none is lost. Your undos and corrections still go."),
            Subject::Resume(_) => yes("All its writes that have waited are sent, whatever it was paused for."),
        })
    }

    pub fn title(&self) -> String {
        match self {
            Subject::Reading => "One moment".into(),
            Subject::Undo { incident: Some(title), .. } => format!("If you undo “{title}”"),
            Subject::Undo { preview, .. } if let [only] = preview.items.as_slice() => {
                format!("If you undo “{}”", only.write.title)
            }
            Subject::Undo { preview, .. } => format!("If you undo these {}", count(preview.items.len(), "write")),
            Subject::ChoiceOfCorrection { write, .. }
            | Subject::ValuesOfCorrection { write, .. }
            | Subject::Correction(Correction { write, .. }, _) => {
                format!("Correct “{}”", write.title)
            }
            Subject::Reopening(_) => "Take a decision back".into(),
            Subject::Pause { .. } | Subject::Resume(_) => "The incident's agents".into(),
        }
    }

    /// What committing it does, in a few words.
    pub fn deed(&self) -> String {
        let names = |agents: &[Name]| list(agents.iter().map(Name::as_str));
        match self {
            Subject::Reading | Subject::ChoiceOfCorrection { .. } => String::new(),
            Subject::Undo { preview, .. } => format!("Undo {}", count(preview.undoable().count(), "write")),
            Subject::ValuesOfCorrection { form, .. } => form.action.clone(),
            Subject::Correction(_, preview) => {
                format!("Send {}", list(preview.steps.iter().map(|(title, _)| format!("“{title}”"))))
            }
            Subject::Reopening(reopening) => format!("Reopen “{}”", reopening.title),
            Subject::Pause { agents, .. } => format!("Pause {}", names(agents)),
            Subject::Resume(agents) => format!("Resume {}", names(agents)),
        }
    }
}

fn incident_as_reason(title: &str) -> String {
    format!("Incident: {title}")
}

impl RepairSheet {
    fn new(subject: Subject, now: Time) -> RepairSheet {
        RepairSheet {
            form: subject.form(),
            subject,
            asked_at: now,
            shown_at: None,
            has_shown_end: false,
            earlier: Vec::new(),
        }
    }

    fn show(&mut self, subject: Subject, form: Option<Form>) -> (Subject, Option<Form>) {
        self.shown_at = None;
        self.has_shown_end = false;
        (std::mem::replace(&mut self.subject, subject), std::mem::replace(&mut self.form, form))
    }

    fn go_on(&mut self, subject: Subject) {
        let form = subject.form();
        let left = self.show(subject, form);
        if !matches!(left.0, Subject::Reading) {
            self.earlier.push(left);
        }
    }

    /// Returns whether there was anything to go back to.
    fn go_back(&mut self) -> bool {
        self.earlier.pop().map(|(subject, form)| self.show(subject, form)).is_some()
    }

    /// With the row that is selected, if one is.
    pub fn body(&self, width: usize) -> (Body, Option<usize>) {
        let words = |words: &str| Body::of(text(Role::Text, words).wrapped(width, Wrap::Words));
        let body = match &self.subject {
            Subject::Reading => words("Reading how things stand now. Nothing is sent yet."),
            Subject::Undo { preview, .. } => repair::undo_preview(preview, width),
            Subject::ChoiceOfCorrection { forms, selected, .. } => {
                return (Body::of(choices(forms, *selected, width)), Some(*selected));
            }
            Subject::ValuesOfCorrection { write, .. } => {
                words(&format!("Filled in from “{}”, where the two have a value in common.", write.title))
            }
            Subject::Correction(_, preview) => repair::correction(preview, width),
            Subject::Reopening(reopening) => {
                let mut body = repair::reopening(reopening, width);
                if let Err(refusal) = &reopening.outcome {
                    body.rule("It cannot be taken back", None);
                    body.lines(render::note(&Tone::Bad.note(refusal.in_full()), width));
                }
                body
            }
            Subject::Pause { agents, .. } | Subject::Resume(agents) => {
                Body::of(agents.iter().map(|name| text(Role::Title, name.as_str())))
            }
        };
        (body, None)
    }
}

fn choices(forms: &[CorrectionForm], selected: usize, width: usize) -> Vec<Text> {
    let names = forms.iter().map(|form| Text::from(form.action.as_str()).width()).max().unwrap_or(0);
    let line = |(at, form): (usize, &CorrectionForm)| {
        let (mark, role) = if at == selected { ("▸ ", Role::Title) } else { ("  ", Role::Text) };
        text(Role::Focus, mark)
            .then(text(role, &form.action).padded(names + 2))
            .with(Role::Quiet, &form.about)
            .clipped(width)
    };
    forms.iter().enumerate().map(line).collect()
}

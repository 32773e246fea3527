//! The state of each sheet, form and question that can be open over the queues. Its keys are handled in its own file.

use crate::domain::value::text::count;
use crate::operator::Colleague;
use std::sync::Arc;

use super::input::Input;
use super::prompt::Prompt;
use crate::domain::projection::health::{HealthReport, USUAL_WINDOW};
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Revealed;
use crate::domain::types::incident::IncidentChange;
use crate::domain::types::tool_lesson::{TaughtTool, ToolLesson};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name, RunId, StepId};
use crate::domain::value::time::{Span, Time};
use crate::health::RiskRow;
use crate::operator::{Bulk, Fate, IncidentPage, PolicyDraft, PolicyRow, Preview};
use crate::render::keymap::Action;

pub struct BulkSheet {
    /// When it was opened, which also tells its news from that of an earlier sheet.
    pub opened_at: Time,
    pub remedy: Remedy,
    pub stage: Stage,
}

pub enum Stage {
    /// How many cases have been read, and of how many.
    Reading(usize, usize),
    Asking {
        bulk: Arc<Bulk>,
        /// `None` if every case is left out.
        prompt: Option<Box<Prompt>>,
        shown_at: Option<Time>,
        /// For each request, whether its end has been on the screen.
        ends_seen: Vec<bool>,
    },
    /// `None` for a case that has yet to be handed in.
    Running(Arc<Bulk>, Vec<Option<Fate>>),
}

pub enum BulkNews {
    Read(usize),
    Planned(Result<Arc<Bulk>>),
    Fates(Vec<Option<Fate>>),
}

impl BulkSheet {
    pub fn paste(&mut self, text: &str) {
        if let Stage::Asking { prompt: Some(prompt), .. } = &mut self.stage {
            prompt.form.paste(text);
        }
    }
}

#[derive(Default)]
pub struct Palette {
    pub input: Input,
    pub selected: usize,
}

/// The list from which a colleague is picked for some cases.
pub struct Assigning {
    /// Each with who holds it.
    pub cases: Vec<(CaseId, Option<Name>)>,
    /// `None` until they have been read.
    pub colleagues: Option<Vec<Colleague>>,
    pub input: Input,
    pub selected: usize,
    /// Enter was pressed before the list had come.
    pub has_picked: bool,
}

impl Assigning {
    /// Those whose name or group has what is typed. A name that is typed whole comes first.
    pub fn matches(&self) -> Vec<&Colleague> {
        let typed = self.input.text().trim().trim_start_matches('@').to_lowercase();
        let has_it = |it: &&Colleague| format!("{} {}", it.name, it.groups_in_words()).to_lowercase().contains(&typed);
        let mut matches = Vec::from_iter(self.colleagues.iter().flatten().filter(has_it));
        matches.sort_by_key(|it| it.name.as_str().to_lowercase() != typed);
        matches
    }
}

pub struct Entry {
    pub label: String,
    pub key: &'static str,
    pub(super) does: Does,
}

pub(super) enum Does {
    Action(Action),
    Jump(String),
    Filter(String),
}

pub const FIELDS: [(&str, &str); 5] = [
    ("when", ""),
    ("count", "writes at most"),
    ("total", "in all, at most"),
    ("for", "such as 12h or 7d"),
    ("reason", ""),
];

pub struct PolicyForm {
    pub(super) base: PolicyDraft,
    pub inputs: [Input; FIELDS.len()],
    pub focus: usize,
    /// The latest preview, and the draft that it is of.
    pub(super) previewed: Option<(PolicyDraft, Result<Preview>)>,
    /// All is filled in, and only the `y` is left.
    pub wants_yes: bool,
}

impl PolicyForm {
    pub fn draft(&self) -> PolicyDraft {
        let [when, count, total, lasts, reason] = self.inputs.each_ref().map(Input::text);
        PolicyDraft { when, count, total, lasts, reason, ..self.base.clone() }
    }

    /// What a preview is asked for. The reason has no part in it.
    pub fn terms(&self) -> PolicyDraft {
        PolicyDraft { reason: String::new(), ..self.draft() }
    }

    pub fn preview(&self) -> Option<&Result<Preview>> {
        self.previewed.as_ref().filter(|(draft, _)| *draft == self.terms()).map(|(_, preview)| preview)
    }

    pub(super) fn enter(&mut self) -> Result<(), &'static str> {
        match self.preview() {
            Some(Err(_)) => return Err("Correct it first."),
            None => return Err("Wait for the preview."),
            Some(Ok(_)) if self.draft().reason.trim().is_empty() => self.focus = FIELDS.len() - 1,
            Some(Ok(_)) => self.wants_yes = true,
        }
        Ok(())
    }
}

pub struct PolicyList {
    pub rows: Vec<PolicyRow>,
    pub selected: usize,
    /// The selected policy is revoked on a `y`.
    pub wants_yes: bool,
}

pub struct RevealSheet {
    pub(super) run: RunId,
    pub(super) steps: Vec<StepId>,
    /// `None` until a worker has answered.
    pub found: Option<Result<Revealed>>,
    pub reason: Input,
}

impl RevealSheet {
    pub fn asks(&self) -> bool {
        matches!(&self.found, Some(Ok(found)) if !found.hidden.is_empty() && found.asked_in.is_none())
    }
}

pub(super) const WINDOWS: [Span; 4] = [USUAL_WINDOW, Span::hours(24 * 28), Span::hours(28), Span::minutes(70)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Survey {
    Health(Span),
    Risks,
}

impl Survey {
    pub const HEALTH: Survey = Survey::Health(USUAL_WINDOW);
}

pub enum Surveyed {
    Health(Box<HealthReport>),
    Risks(Vec<RiskRow>),
}

pub struct SurveySheet {
    pub of: Survey,
    /// `None` until the first read.
    pub found: Option<Result<Arc<Surveyed>>>,
    /// In the risk list.
    pub selected: usize,
}

/// A line that is being typed at the foot of the screen. It carries what it is about.
pub struct Question {
    pub about: About,
    pub input: Input,
}

pub enum About {
    /// What is typed is a note, which may be empty.
    Assign(Vec<(CaseId, Option<Name>)>, Name),
    Note(CaseId),
    Why(CaseId),
    Lesson(RunId, String),
    Retire(String),
    /// With its query. What is typed is its title.
    NewIncident(String),
    Incident(Arc<IncidentPage>, IncidentChange),
    /// What is typed is the reason, or for an error its words.
    Teach(Box<TaughtTool>),
    /// Items of a batch. What is typed is the reason, and with nothing typed it is the suggestion.
    LeaveOut {
        case: CaseId,
        steps: Vec<StepId>,
        suggestion: Option<String>,
    },
}

impl Question {
    pub fn text(&self) -> String {
        match self.input.text().trim() {
            "" => self.suggestion().unwrap_or_default().to_owned(),
            typed => typed.to_owned(),
        }
    }

    /// What Enter gives where nothing is typed.
    pub fn suggestion(&self) -> Option<&str> {
        if let About::LeaveOut { suggestion, .. } = &self.about { suggestion.as_deref() } else { None }
    }

    pub fn label(&self) -> String {
        match &self.about {
            About::Assign(_, to) => format!("Assign to {to}, with any note"),
            About::Teach(taught) if let ToolLesson::HarmlessError(_) = taught.lesson => {
                "Nothing happened if the error has".into()
            }
            About::Teach(taught) => {
                format!("Stop asking: it {}, because", taught.lesson.in_words())
            }
            About::LeaveOut { steps, .. } => format!("Leave {} out, because", count(steps.len(), "row")),
            About::NewIncident(_) => "Title of the incident".into(),
            About::Incident(_, IncidentChange::Closed) => "Close the incident, because".into(),
            About::Note(_) | About::Incident(..) => "Note".into(),
            About::Why(_) => "Flag “why am I asked this?”, with any remark".into(),
            About::Lesson(_, action) => format!("Lesson for {action}"),
            About::Retire(action) => format!("Stop probing {action}, because"),
        }
    }
}

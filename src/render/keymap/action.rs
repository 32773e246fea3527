//! What a key can do, and how it is bound to that.

use crate::domain::types::case::Remedy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    /// By a click.
    To(usize),
}

impl Motion {
    /// Where it leads from `at`, among the places up to `last`, of which `rows` are in view.
    pub fn from(self, at: usize, last: usize, rows: usize) -> usize {
        let page = rows.saturating_sub(1).max(1);
        let to = match self {
            Motion::Up => at.saturating_sub(1),
            Motion::Down => at + 1,
            Motion::PageUp => at.saturating_sub(page),
            Motion::PageDown => at + page,
            Motion::Top => 0,
            Motion::Bottom => last,
            Motion::To(place) => place,
        };
        to.min(last)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// In the pane that has the focus.
    Move(Motion),
    /// In the case, whichever pane has the focus.
    Scroll(Motion),
    Queue(usize),
    OtherPane,
    Filter,
    Follow,
    Back,
    Raw,
    EqualFields,
    BeforeColumn,
    NextTheme,
    Help,
    Quit,
    Colleague,
    Shop,
    Remedy(Remedy),
    TakeBack,
    Batch(InBatch),
    NewPolicy,
    Policies,
    RevokePolicy,
    WritesTab,
    IncidentsTab,
    Writes(InWrites),
    Incident(InIncident),
    Correct,
    WaitUntil,
    ReplayCase,
    SameTarget,
    Reveal,
    Replay(InReplay),
    HealthTab,
    Risks,
    RetireProbe,
    Palette,
    CopyId,
    CopyCase,
    Bell,
    Triage(Triage),
    Team(InTeam),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triage {
    Mark,
    MarkAll,
    Group,
    Order,
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InTeam {
    Claim,
    TakeOver,
    Assign,
    Note,
    Question,
    Lesson,
    ToolOnlyReads,
    ToolIsReversible,
    ErrorIsHarmless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InReplay {
    Trouble { forwards: bool },
    Cause,
    Page,
    Timeline,
    Export,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InWrites {
    Check,
    Undo,
    MakeIncident,
    Runs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InIncident {
    Pause,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InBatch {
    Next,
    Finding { forwards: bool },
    LeaveOut,
    LeaveOutListed,
    KeepOnlyListed,
    ListAll,
    Sort,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Moving,
    Looking,
    Confirmation,
    Doubt,
    Mismatch,
    Compensation,
    Batch,
    Policies,
    Replay,
    Demo,
    Triage,
    Team,
    Health,
    Writes,
    Incident,
}

impl Group {
    /// Whether their keys are never in use at once. A doubt's keys serve mismatches and failed undos too.
    pub(in crate::render) fn excludes(self, other: Group) -> bool {
        let place = |group| match group {
            Group::Confirmation | Group::Batch => Some(0),
            Group::Doubt | Group::Mismatch | Group::Compensation => Some(1),
            Group::Replay => Some(2),
            Group::Health => Some(3),
            Group::Writes | Group::Incident => Some(4),
            _ => None,
        };
        place(self).zip(place(other)).is_some_and(|(a, b)| a != b)
    }
}

#[derive(Clone)]
pub struct Binding {
    pub group: Group,
    /// By which settings.toml rebinds it.
    pub name: &'static str,
    /// Names as [`name_of`] gives them, with spaces between.
    pub keys: &'static str,
    pub action: Action,
    pub label: &'static str,
}

//! The keys that the foot of each screen names.

use super::action::{Action, InBatch, InIncident, InReplay, InTeam, InWrites, Motion, Triage};
use crate::domain::types::case::Remedy;

/// The footer, most useful first: what does not fit is dropped from the middle.
pub const FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Team(InTeam::ToolOnlyReads)], "it only reads"),
    (&[Action::Team(InTeam::ToolIsReversible)], "it is reversible"),
    (&[Action::Team(InTeam::ErrorIsHarmless)], "this error did nothing"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Raw], "raw"),
    (&[Action::Filter], "filter"),
    (&[Action::WritesTab], "find any write"),
    (&[Action::Shop], "shop"),
    (&[Action::Colleague], "colleague"),
    (&[Action::Palette], "commands"),
    (&[Action::Triage(Triage::Mark)], "mark"),
    (&[Action::Triage(Triage::Group)], "group"),
    (&[Action::Team(InTeam::Claim)], "claim"),
    (&[Action::Team(InTeam::Note)], "note"),
    (&[Action::WaitUntil], "later"),
    (&[Action::ReplayCase], "replay"),
    (&[Action::Policies], "policies"),
    (&[Action::OtherPane], "pane"),
    (&[Action::NextTheme], "theme"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

/// The same where a batch is shown.
pub const BATCH_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Batch(InBatch::Finding { forwards: true })], "next finding"),
    (&[Action::Batch(InBatch::LeaveOutListed)], "leave these out"),
    (&[Action::Batch(InBatch::Next)], "next item"),
    (&[Action::Batch(InBatch::LeaveOut)], "leave out"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Triage(Triage::Group)], "group"),
    (&[Action::Batch(InBatch::Sort)], "sort"),
    (&[Action::Filter], "filter"),
    (&[Action::Remedy(Remedy::Edit)], "edit"),
    (&[Action::Batch(InBatch::ListAll)], "list all"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::OtherPane], "pane"),
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Colleague], "colleague"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const ITEM_GROUPS_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Batch(InBatch::Next)], "list its rows"),
    (&[Action::Batch(InBatch::LeaveOut)], "leave them out"),
    (&[Action::Triage(Triage::Group)], "next column"),
    (&[Action::Batch(InBatch::Sort)], "by rows or sum"),
    (&[Action::Back], "back"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const WRITES_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Filter], "search"),
    (&[Action::Follow], "its case"),
    (&[Action::CopyCase], "copy an answer"),
    (&[Action::Writes(InWrites::Check)], "check now"),
    (&[Action::Writes(InWrites::Undo)], "undo"),
    (&[Action::Correct], "correct"),
    (&[Action::Writes(InWrites::MakeIncident)], "make an incident"),
    (&[Action::Raw], "replay"),
    (&[Action::Triage(Triage::Mark), Action::Triage(Triage::MarkAll)], "mark"),
    (&[Action::Triage(Triage::Group)], "group"),
    (&[Action::Triage(Triage::Order)], "order"),
    (&[Action::Writes(InWrites::Runs)], "runs"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const WRITE_GROUPS_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Raw], "list its writes"),
    (&[Action::Triage(Triage::Group)], "next grouping"),
    (&[Action::Filter], "search"),
    (&[Action::Back], "back"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

/// The view adds how many writes would be undone, and whom the key would pause or resume.
pub const INCIDENT_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Writes(InWrites::Undo)], "undo"),
    (&[Action::Incident(InIncident::Pause)], "pause"),
    (&[Action::Raw], "list its writes"),
    (&[Action::Team(InTeam::Note)], "note"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::Incident(InIncident::Close)], "close"),
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const NO_INCIDENT_FOOTER: &[(&[Action], &str)] =
    &[(&[Action::WritesTab], "writes"), (&[Action::Help], "help"), (&[Action::Quit], "quit")];

pub const SEARCH_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Raw], "replay"),
    (&[Action::Filter], "search"),
    (&[Action::WritesTab], "writes"),
    (&[Action::Replay(InReplay::Export)], "export as CSV"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const REPLAY_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "step"),
    (
        &[Action::Replay(InReplay::Trouble { forwards: false }), Action::Replay(InReplay::Trouble { forwards: true })],
        "trouble",
    ),
    (&[Action::Replay(InReplay::Cause)], "cause"),
    (&[Action::Replay(InReplay::Page)], "what they saw"),
    (&[Action::Replay(InReplay::Timeline)], "durations"),
    (&[Action::Reveal], "reveal"),
    (&[Action::Back], "back"),
    (&[Action::EqualFields], "unfold"),
    (&[Action::BeforeColumn], "exact bytes"),
    (&[Action::SameTarget], "same target"),
    (&[Action::Replay(InReplay::Export)], "export"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const GROUPS_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Triage(Triage::Mark)], "mark the group"),
    (&[Action::Raw], "list its cases"),
    (&[Action::Triage(Triage::Group)], "next grouping"),
    (&[Action::Filter], "filter"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const OVERLAY_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::Scroll(Motion::PageDown), Action::Scroll(Motion::PageUp)], "scroll"),
    (&[Action::Back], "back"),
];

pub const RAW_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::EqualFields], "unfold"),
    (&[Action::BeforeColumn], "exact bytes"),
    (&[Action::Scroll(Motion::PageDown), Action::Scroll(Motion::PageUp)], "scroll"),
    (&[Action::Back], "back"),
];

pub const POLICIES_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::RevokePolicy], "revoke"),
    (&[Action::Back], "back"),
];

pub const HEALTH_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "scroll"),
    (&[Action::OtherPane], "risk list"),
    (&[Action::Triage(Triage::Order)], "stretch of time"),
    (&[Action::Palette], "commands"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

pub const RISKS_FOOTER: &[(&[Action], &str)] = &[
    (&[Action::Move(Motion::Down), Action::Move(Motion::Up)], "move"),
    (&[Action::OtherPane], "health"),
    (&[Action::Replay(InReplay::Export)], "export as Markdown"),
    (&[Action::RetireProbe], "retire its probe"),
    (&[Action::Help], "help"),
    (&[Action::Quit], "quit"),
];

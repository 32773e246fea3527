//! What reviewers do with the audit log: verify it, search it, replay a run, and take evidence out.
//! It only reads, but for a rebuild of the rows.

mod export;
mod markdown;
mod replay;
mod search;
mod verify;

pub use crate::store::Hit;
pub use export::{amount_cells, bundle, cell, csv, json_lines, spreadsheet, writes_as_csv};
pub use markdown::{fenced, markdown, risks_as_markdown};
pub use replay::{Fact, Frame, Line, Replay, RunRecord, Section, Stretch};
pub use search::{query_for_target, search_for};
pub use verify::{BreakKind, Depth, Rebuilt, Trust, Verification, rebuild, verify, verify_bundle};

//! The stated limits. Input past one is refused.

use super::time::Span;

pub const BODY_BYTES: usize = 16 << 20;
pub const REPLY_BYTES: usize = 16 << 20;
/// It is read before its sender is known.
pub const CALLBACK_BYTES: usize = 1 << 20;
pub const BUNDLE_BYTES: usize = 1 << 30;
pub const CONTRACT_BYTES: usize = 1 << 20;
pub const OPENAPI_BYTES: usize = 128 << 20;
/// Each step's parameters must stay small enough for a person to read.
pub const PARAMS_BYTES: usize = 1 << 20;
/// In one request or reply. A value takes far more room in memory than as text.
pub const JSON_VALUES: usize = 1_000_000;
/// The path and query of a request to a system. The HTTP client takes no URL of 64 KiB.
pub const URL_BYTES: usize = 64_000;
/// What one evaluation of an expression may cost.
pub const EXPRESSION_STEPS: usize = 2_000_000;
pub const NESTING: usize = 64;
pub const SAGA_STEPS: usize = 200;
pub const BATCH_STEPS: usize = 20_000;
/// The cells of a file of rows, on all its sheets. The empty ones between filled ones count too.
pub const TABLE_CELLS: usize = 4_000_000;
/// What a workbook may unpack to.
pub const UNPACKED_BYTES: usize = 128 << 20;
/// A goal, a reason, an identity or a key: text that is written into events.
pub const LABEL_CHARS: usize = 2_000;
/// A longer title, target or external id is cut.
pub const TITLE_CHARS: usize = 300;
/// How many things one step may read.
pub const READ_ITEMS: usize = 50;
pub const PROBE_PAGES: usize = 20;
/// An approver must be able to read every target of an elevation.
pub const ELEVATED_STEPS: usize = 50;
pub const LONGEST_ELEVATION: Span = Span::hours(8);
pub const LONGEST_POLICY: Span = Span::hours(24 * 366);
/// The writes of a deferred batch are each a run, and are all decided in one transaction.
pub const COLLECTED_STEPS: usize = 500;
pub const LONGEST_TICKET: Span = Span::hours(24 * 30);
/// How often a ticket can be handed on.
pub const TICKET_DEPTH: usize = 4;
/// Reads count against their caps until their agent submits a run, or for this long.
pub const READS_COUNT_FOR: Span = Span::hours(1);
pub const TICKET_BYTES: usize = 64 << 10;
/// How many writes one undo, or the bundle of one incident, covers.
pub const BULK_WRITES: usize = 5_000;
/// How long after its preview an undo or a correction can still be asked for.
pub const PREVIEW_LASTS: Span = Span::hours(1);
/// How many cases one bulk decision covers.
pub const BULK_CASES: usize = 5_000;

//! The kinds of system, and what a contract says differently for each.

use strum::VariantArray;

use crate::domain::call::mcp::ON_BEHALF_OF;

const SUCCESS_BY_STATUS: &str = "status >= 200 && status < 300";

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum SystemKind {
    Http,
    Mcp,
    /// The agent's own code runs its actions.
    Caller,
}

/// A test of a reply that a call can declare.
#[derive(Clone, Copy)]
pub enum ReplyTest {
    /// A read has worked.
    Ok,
    /// A read's target does not exist.
    Missing,
    Succeeded,
    Failed,
    RetryLater,
}

impl ReplyTest {
    pub fn key(self) -> &'static str {
        match self {
            ReplyTest::Ok => "ok",
            ReplyTest::Missing => "missing",
            ReplyTest::Succeeded => "succeeded",
            ReplyTest::Failed => "failed",
            ReplyTest::RetryLater => "retry_later",
        }
    }
}

/// The keys that describe a call to a system of any kind.
pub fn all_call_keys() -> Vec<&'static str> {
    SystemKind::VARIANTS.iter().flat_map(|kind| kind.call_keys()).copied().collect()
}

impl SystemKind {
    /// The keys that describe a call to such a system.
    pub fn call_keys(self) -> &'static [&'static str] {
        match self {
            SystemKind::Http => &[
                "method",
                "path",
                "query",
                "headers",
                "json",
                "form",
                "form_lists",
                "multipart",
                "body",
                "content_type",
            ],
            SystemKind::Mcp => &["tool", "arguments"],
            SystemKind::Caller => &[],
        }
    }

    /// For the error about a key of another kind.
    pub fn in_words(self) -> &'static str {
        match self {
            SystemKind::Http => "an HTTP API, which takes `path`",
            SystemKind::Mcp => "an MCP server, which takes `tool`",
            SystemKind::Caller => "run by its caller, whose function makes the call",
        }
    }

    /// The expression that holds where a call does not declare `test`.
    pub fn default_test(self, test: ReplyTest) -> &'static str {
        match self {
            SystemKind::Http => match test {
                ReplyTest::Ok | ReplyTest::Succeeded => SUCCESS_BY_STATUS,
                ReplyTest::Missing => "status == 404",
                ReplyTest::Failed => "status in [400, 401, 402, 403, 404, 405, 410, 412, 413, 415, 422]",
                ReplyTest::RetryLater => "status == 429",
            },
            // A tool's error proves nothing unless the contract says so.
            SystemKind::Mcp | SystemKind::Caller => match test {
                ReplyTest::Ok | ReplyTest::Succeeded => "!is_error",
                ReplyTest::Missing | ReplyTest::Failed | ReplyTest::RetryLater => "false",
            },
        }
    }

    /// The usual name under which a run's `on_behalf_of` is sent.
    pub fn identity_label(self) -> &'static str {
        match self {
            SystemKind::Http => "on-behalf-of",
            SystemKind::Mcp | SystemKind::Caller => ON_BEHALF_OF,
        }
    }

    /// Why such a system cannot have a `health` path. `None` if it can.
    pub fn objection_to_health(self) -> Option<&'static str> {
        match self {
            SystemKind::Http => None,
            SystemKind::Mcp => Some("an MCP server needs no `health`: it is greeted before each call"),
            SystemKind::Caller => Some("indoubt never calls a system that its caller runs, so it takes no `health`"),
        }
    }

    /// Whether such a system can write with access of its own, even where the contract gives it no credential.
    pub fn has_own_access(self) -> bool {
        match self {
            SystemKind::Http | SystemKind::Caller => false,
            SystemKind::Mcp => true,
        }
    }
}

//! What an admin teaches about a tool that no contract describes.

use serde::{Deserialize, Serialize};

use crate::domain::value::digest::Digest;
use crate::domain::value::json::Json;

/// A tool's description and schema, as its server gives them. What was taught holds only while they stay the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub digest: String,
    /// JSON, to show what has changed. It is empty if it is too large to keep.
    pub text: String,
}

impl ToolDefinition {
    pub fn of(tool: &Json) -> ToolDefinition {
        let parts = ["description", "inputSchema"].map(|key| (key, tool.get(key).cloned().unwrap_or_default()));
        let definition = Json::object(parts);
        ToolDefinition { digest: Digest::of_value(&definition.canonical()).to_string(), text: definition.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolLesson {
    OnlyReads,
    Reversible,
    /// An error that holds these words means that nothing happened.
    HarmlessError(String),
    /// Nothing that was taught of the tool holds any more.
    Forget,
}

impl ToolLesson {
    /// What follows the tool's name in a sentence.
    pub fn in_words(&self) -> String {
        match self {
            ToolLesson::OnlyReads => "only reads".into(),
            ToolLesson::Reversible => "is reversible".into(),
            ToolLesson::HarmlessError(words) => format!("has done nothing when its error says “{words}”"),
            ToolLesson::Forget => "is held like any unknown tool".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaughtTool {
    pub system: String,
    pub tool: String,
    pub definition: ToolDefinition,
    pub lesson: ToolLesson,
}

impl TaughtTool {
    pub fn is_about(&self, system: &str, tool: &str) -> bool {
        self.system == system && self.tool == tool
    }
}

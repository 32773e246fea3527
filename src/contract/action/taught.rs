//! Applies what admins have taught about the tools that guards have drafted.

use super::Action;
use super::outcome::cel_text;
use crate::contract::Contract;
use crate::contract::expr::Expr;
use crate::domain::types::mode::Mode;
use crate::domain::types::step::Tier;
use crate::domain::types::tool_lesson::{TaughtTool, ToolLesson};
use crate::domain::value::error::{Kind, Result};

/// Fewer would match errors that nobody has seen.
const FEWEST_ERROR_CHARS: usize = 6;
const MOST_ERROR_CHARS: usize = 200;
const MOST_ERRORS: usize = 50;

impl Action {
    /// The tool that its write calls, if its system is an MCP server.
    pub fn tool(&self) -> Option<&str> {
        self.write.call.tool()
    }
}

impl Contract {
    pub fn check_lesson(&self, taught: &TaughtTool) -> Result<()> {
        let action = self.action_for(&taught.system, &taught.tool).filter(|action| action.drafted);
        let Some((action, definition)) = action.and_then(|action| Some((action, action.definition.as_ref()?))) else {
            let cause = format!("a contract describes the tool {}, or its server no longer has it", taught.tool);
            return Err(Kind::Invalid.because(cause).hint("Change the contract file instead."));
        };
        if definition.digest != taught.definition.digest && taught.lesson != ToolLesson::Forget {
            let cause = format!("the description or the schema of {} has changed since this call", taught.tool);
            return Err(Kind::Conflict.because(cause).hint("Teach it from a newer case."));
        }
        let ToolLesson::HarmlessError(words) = &taught.lesson else { return Ok(()) };
        if words.trim().chars().count() < FEWEST_ERROR_CHARS
            || words.chars().count() > MOST_ERROR_CHARS
            || words.contains(char::is_control)
        {
            let cause = format!("give {FEWEST_ERROR_CHARS} to {MOST_ERROR_CHARS} characters of the error, on one line");
            return Err(Kind::Invalid.because(cause));
        }
        if action.harmless_errors.len() >= MOST_ERRORS {
            return Err(Kind::TooLarge.because(format!("a tool can be taught at most {MOST_ERRORS} errors")));
        }
        Ok(())
    }

    pub(super) fn apply_lesson(&mut self, taught: &TaughtTool) {
        let name = self.action_for(&taught.system, &taught.tool).map(|action| action.name.clone());
        let Some(action) = name.and_then(|name| self.actions.get_mut(&name)).filter(|action| action.drafted) else {
            return;
        };
        let Some(definition) = &action.definition else { return };
        if definition.digest != taught.definition.digest {
            action.lapsed_lessons.push(taught.clone());
            return;
        }
        match &taught.lesson {
            ToolLesson::OnlyReads => {
                if let Some(system) = self.systems.get_mut(&taught.system) {
                    system.read_only.push(taught.tool.clone());
                }
            }
            ToolLesson::Reversible => {
                action.tier = Tier::Reversible;
                action.modes.loosest = Mode::loosest_for(action.tier);
                action.modes.declared = action.modes.loosest;
            }
            ToolLesson::HarmlessError(words) => {
                action.harmless_errors.push(words.clone());
                let all: Vec<String> = action.harmless_errors.iter().map(|words| cel_text(words)).collect();
                // Some servers do not mark their errors. A result may quote anything, so there only its start counts.
                let says = "is_error ? body.contains(words) : body.startsWith(words)";
                let says_one = format!("[{}].exists(words, {says})", all.join(", "));
                action.write.failed = Expr::built_in(&format!("type(body) == string && {says_one}"));
            }
            ToolLesson::Forget => {}
        }
    }
}

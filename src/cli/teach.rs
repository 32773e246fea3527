//! `indoubt contract teach`

use serde_json::json;

use super::output::line;
use super::{Context, await_worker};
use crate::domain::types::command::CommandKind;
use crate::domain::types::tool_lesson::ToolLesson;
use crate::domain::value::error::{Kind, Result};

#[derive(clap::Args)]
pub struct Teach {
    /// A case of a call of the tool
    case: String,
    #[command(flatten)]
    lesson: Lesson,
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Lesson {
    /// The tool only reads, so its calls pass through
    #[arg(long)]
    only_reads: bool,
    /// The tool is reversible, so its calls are recorded and go without approval
    #[arg(long)]
    reversible: bool,
    /// An error that holds these words means that nothing happened
    #[arg(long, value_name = "WORDS")]
    harmless_error: Option<String>,
    /// Take back all that was taught of the tool
    #[arg(long)]
    forget: bool,
}

pub async fn run(context: &Context, args: Teach) -> Result<()> {
    let session = context.session().await?;
    let Some(tool) = session.page(args.case.parse()?).await?.tool else {
        let cause = "this case is not about a guarded tool that no contract describes";
        return Err(Kind::Invalid.because(cause).hint("Change the contract file instead."));
    };
    let lesson = match args.lesson {
        Lesson { harmless_error: Some(words), .. } => ToolLesson::HarmlessError(words),
        Lesson { only_reads: true, .. } => ToolLesson::OnlyReads,
        Lesson { reversible: true, .. } => ToolLesson::Reversible,
        _ => ToolLesson::Forget,
    };
    let done = format!("For new calls, {} {}.", tool.name, lesson.in_words());
    let order = CommandKind::TeachTool { taught: tool.taught(lesson).into(), reason: args.reason };
    let state = await_worker::until_taken(context, &session, session.order(order, None).await?).await?;
    context
        .print(&json!({ "system": tool.system, "tool": tool.name, "state": state }), || vec![line(state.or_else(done))])
}

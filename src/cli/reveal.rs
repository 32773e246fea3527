//! `indoubt reveal`

use super::Context;
use super::await_worker::{self, State};
use super::output::{line, table};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::limits;
use crate::domain::value::text::count;

#[derive(clap::Args)]
pub struct Reveal {
    run: String,
    /// Only these steps' values. A batch needs it
    #[arg(long, value_name = "STEP_ID", value_delimiter = ',')]
    step: Vec<String>,
    /// Ask a second person for leave, and say why
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    ask: Option<String>,
}

pub async fn run(context: &Context, args: Reveal) -> Result<()> {
    let session = context.session().await?;
    let run = session.run(args.run.parse()?).await?;
    let mut steps = args.step.iter().map(|step| step.parse()).collect::<Result<Vec<StepId>>>()?;
    if steps.is_empty() && run.steps().count() <= limits::SAGA_STEPS {
        steps = run.steps().map(|step| step.id).collect();
    }
    let hint = match run.proposal.steps {
        0 => "Each write of a deferred batch is a run of its own, which `indoubt audit search STEP_ID` finds.",
        _ => "Pass --step.",
    };
    run.check_reveal(&steps).map_err(|error| error.hint(hint))?;
    if let Some(reason) = &args.ask {
        let state =
            await_worker::until_taken(context, &session, session.ask_to_reveal(run.id, &steps, reason).await?).await?;
        let case = session.run(run.id).await?.asked_to_reveal(&steps, &session.operator().await?).map(|case| case.id);
        let asked = case
            .map(|case| format!("An approver is asked in case {case}. Once they agree, run this again without --ask."));
        return context.print(&serde_json::json!({ "state": state, "case": case }), || {
            vec![line(state.or_else(asked.unwrap_or_default()))]
        });
    }
    let looking = session.look(run.id, &steps).await?;
    if await_worker::until_taken(context, &session, looking.order).await? == State::Waiting {
        return Err(Kind::Unavailable
            .because("only a worker can open the vault, and none answers")
            .hint("Start `indoubt serve`."));
    }
    let found = session.revealed(looking).await?;
    let rows = found.values.iter().map(|(mask, value)| [mask.clone(), value.clone()]);
    context.print(&found, || {
        table(
            ["MASK", "VALUE"],
            rows,
            if found.hidden.is_empty() { "The vault holds nothing for it." } else { "Nothing is shown." },
        )
    })?;
    let hint = found
        .asked_in
        .map_or("Ask for it with --ask REASON.".into(), |case| format!("Case {case} is waiting for one."));
    match found.hidden.len() {
        0 => Ok(()),
        hidden => Err(Kind::Forbidden
            .because(format!("without a second person's approval, {} cannot be shown", count(hidden, "value")))
            .hint(hint)),
    }
}

//! `indoubt cases bulk`

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::output::{self, line};
use super::words::word;
use super::{Context, await_worker, decide};
use crate::domain::projection::filter::Order;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::require_words;
use crate::domain::types::decision::Via;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, RunId};
use crate::domain::value::limits::BULK_CASES;
use crate::domain::value::text::{clip, count};
use crate::operator::{Bulk, CaseRow, Choice, Fate, Listed, OperatorSession};
use crate::render;

const WIDTH: usize = 118;
/// How long the command waits for results while none comes.
const QUIET_FOR: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "bulk")]
pub struct Args {
    #[arg(value_parser = word::<Remedy>())]
    remedy: Remedy,
    /// Each as ID, or as ID@VERSION to decide it only at that version
    #[arg(value_name = "CASE", required_unless_present = "filter", conflicts_with_all = ["filter", "kind"])]
    cases: Vec<String>,
    /// The open cases that match this now, as in `cases list`
    #[arg(long, allow_hyphen_values = true)]
    filter: Option<String>,
    /// Only cases of these kinds
    #[arg(long, value_delimiter = ',', value_parser = word::<CaseKind>())]
    kind: Vec<CaseKind>,
    /// Why. It goes into each case's record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// Do not show the cases and ask. `approve` then needs each as ID@VERSION
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    case: CaseId,
    run: RunId,
    title: &'a str,
    #[serde(flatten)]
    fate: &'a Fate,
}

pub async fn run(context: &Context, session: &OperatorSession, args: Args) -> Result<()> {
    let has_versions = args.filter.is_none() && args.cases.iter().all(|case| case.contains('@'));
    if args.yes && args.remedy == Remedy::Approve && !has_versions {
        return Err(
            Kind::Usage.because("`approve` with --yes needs each case as ID@VERSION, which says what you have seen")
        );
    }
    decide::require_someone_to_ask(args.yes).and(require_words(&args.reason, "the reason"))?;
    let rows = frozen(session, &args).await?;
    let bar = output::progress("Reading");
    let began = session.clock.now();
    bar.set_length(rows.len() as u64);
    let bulk = session.plan_bulk(&rows, args.remedy, &|| bar.inc(1)).await?;
    bar.finish_and_clear();
    if let Some(offer) = bulk.offer().filter(|_| !args.yes) {
        decide::ask_for_yes(render::bulk(&bulk, WIDTH).into_lines(), &format!("{}: {}", args.remedy, offer.impact))?;
    }
    let via = if args.yes { Via::Script } else { Via::Bulk };
    let fates = carry_out(
        context,
        session,
        &bulk,
        &Choice { spent: session.clock.now() - began, ..Choice::new(args.remedy, args.reason, via) },
    )
    .await?;
    let outcomes = bulk.items.iter().zip(&fates).map(|(item, fate)| Outcome {
        case: item.row.id,
        run: item.row.run,
        title: &item.row.title,
        fate,
    });
    context.print(&Vec::from_iter(outcomes), || {
        let each = render::results(&bulk, &Vec::from_iter(fates.iter().cloned().map(Some)), WIDTH).into_lines();
        [each, vec![line(""), render::tally(fates.iter())]].concat()
    })?;
    match fates.iter().filter(|fate| matches!(fate, Fate::Skipped { .. } | Fate::Refused { .. })).count() {
        0 => Ok(()),
        left => Err(Kind::Conflict.because(format!("not decided: {left} of {}", count(fates.len(), "case")))),
    }
}

async fn frozen(session: &OperatorSession, args: &Args) -> Result<Vec<CaseRow>> {
    let mut rows = match &args.filter {
        Some(filter) => session.queue(Listed::new(&args.kind, filter), Order::Due, BULK_CASES + 1).await?,
        None => Vec::new(),
    };
    for given in args.cases.iter().take(BULK_CASES + 1) {
        let (id, version) = given.split_once('@').map_or((given.as_str(), None), |(id, version)| (id, Some(version)));
        let id: CaseId = id.parse()?;
        let row = session.row(id.to_string()).await?.filter(|row| row.id == id);
        let row = row.ok_or_else(|| Kind::NotFound.because(format!("there is no case {id}")))?;
        let unfit = |_| Kind::Usage.because(format!("`{}` is not a case and its version", clip(given, 60)));
        let version = version.map_or(Ok(row.version), str::parse).map_err(unfit)?;
        rows.extend(rows.iter().all(|known| known.id != id).then_some(CaseRow { version, ..row }));
    }
    if rows.is_empty() { Err(Kind::NotFound.because("no open case matches")) } else { Ok(rows) }
}

async fn carry_out(context: &Context, session: &OperatorSession, bulk: &Bulk, choice: &Choice) -> Result<Vec<Fate>> {
    let bar = output::progress("Deciding");
    let own = match await_worker::own_worker(context).await? {
        Some(worker) => Some(worker.start().await),
        None => None,
    };
    let fates = Mutex::new(vec![None; bulk.items.len()]);
    let news = tokio::sync::Notify::new();
    let fates = || fates.lock().unwrap_or_else(PoisonError::into_inner);
    let told = |at: usize, fate: Fate| {
        if fates()[at].replace(fate.clone()) != Some(fate) {
            news.notify_one();
            bar.inc(1);
        }
    };
    bar.set_length(2 * bulk.items.len() as u64);
    session.decide_bulk(bulk, choice, &render::bulk_as_shown(bulk), &told).await;
    let all = || Vec::from_iter(fates().iter().flatten().cloned());
    if session.live_workers().await? > 0 {
        tokio::select! {
            () = session.follow_bulk(bulk, all(), &told) => {}
            () = async { while tokio::time::timeout(QUIET_FOR, news.notified()).await.is_ok() {} } => {}
        }
    }
    bar.finish_and_clear();
    let Some(app) = context.local_app().await? else { return Ok(all()) };
    if let Some(worker) = own {
        worker.stop().await;
        if app.store.due_by(app.now(), 1).await?.is_empty() {
            return Ok(all());
        }
    }
    await_worker::warn_if_no_worker(app).await.map(|()| all())
}

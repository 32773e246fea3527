//! `indoubt contract test`, and `contract check --shadow`

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use serde_json::json;

use super::Context;
use super::output::{self, Line, line, table};
use crate::contract::Contract;
use crate::domain::error::{Kind, Result};
use crate::domain::moment::{self, End};
use crate::domain::text::{clip, count};
use crate::domain::time::Span;
use crate::keys::Home;
use crate::site::{Setup, Site};
use crate::store::Search;
use crate::trial::{self, Grade, Shadow, Shapes, Trial};

const CHANGES_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Testing {
    /// Only this action or read
    #[arg(long, value_name = "NAME")]
    action: Vec<String>,
    /// Only this fixture, or this folder of them [default: fixtures beside the contract]
    #[arg(long, value_name = "PATH")]
    fixture: Vec<PathBuf>,
    /// Send no write
    #[arg(long)]
    read_only: bool,
    /// From now on, expect the replies' fields as they are, and of fixtures what this contract makes of them
    #[arg(long)]
    accept: bool,
    /// How long an effect may take to show
    #[arg(long, default_value = "5s", value_name = "DURATION")]
    wait: Span,
}

#[derive(clap::Args)]
pub struct Shadowing {
    /// Also list the verdicts and requests of recorded runs that would change
    #[arg(long)]
    shadow: bool,
    /// From when
    #[arg(long, default_value = "30d", value_name = "TIME", requires = "shadow")]
    since: String,
    /// At most this many runs, the newest first
    #[arg(long, default_value_t = 1_000, value_name = "N", requires = "shadow")]
    limit: usize,
}

pub async fn test(context: &Context, contract: &Contract, file: &Path, args: Testing) -> Result<()> {
    let (site, _spare) = match context.site().await {
        Ok(site) => (site.clone(), None),
        // A build server has the contract and no store. OAuth tokens still need a place.
        Err(_) => {
            let spare = tempfile::tempdir()
                .map_err(|error| Kind::Unavailable.because(format!("cannot make a folder: {error}")))?;
            let setup = Setup::real(Home::at(Some(spare.path().into()))?, None);
            (Site::init(setup, "test".parse()?).await?, Some(spare))
        }
    };
    let (mut trial, is_whole) = (
        Trial::new(&site, contract, Shapes::beside(file)?, !args.read_only),
        args.action.is_empty() && args.fixture.is_empty(),
    );
    (trial.patience, trial.shapes.is_accepting) = (args.wait, args.accept);
    let usual = Some(file.with_file_name("fixtures")).filter(|folder| is_whole && folder.is_dir());
    for path in args.fixture.iter().chain(&usual) {
        for file in files_in(path) {
            trial.replay(&file, args.accept).await?;
        }
    }
    if is_whole || !args.action.is_empty() {
        trial = trial.of_sandbox(&args.action).await?;
    }
    let [passed, failed, skipped] = [Grade::Passed, Grade::Failed, Grade::Skipped].map(|grade| trial.count(grade));
    let trouble = trial.trouble();
    context.print(&json!({ "ok": trouble.is_none(), "checks": trial.checks }), || {
        let rows = trial
            .checks
            .iter()
            .map(|it| [it.grade.to_string(), it.subject.clone(), it.check.into(), it.message.clone()]);
        let mut lines = table(["RESULT", "OF", "CHECK", "SAYS"], rows, "There is nothing to test.");
        lines.push(line(format!("{passed} passed, {failed} failed, {skipped} skipped.")));
        lines
    })?;
    if args.accept && trial.shapes.accept()? {
        output::note(&format!("The replies' fields are noted in {}.", trial.shapes.file.display()));
    } else if trial.shapes.has_unknown() {
        output::note("To be told when a reply gains or loses a field, run this once with --accept.");
    }
    trouble.map_or(Ok(()), |trouble| Err(Kind::Invalid.because(format!("the test {trouble}"))))
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return vec![path.into()] };
    let mut files = Vec::from_iter(
        entries.flatten().map(|entry| entry.path()).filter(|it| it.extension().is_some_and(|it| it == "json")),
    );
    files.sort();
    files
}

pub async fn shadow(context: &Context, contract: &Contract, args: Shadowing) -> Result<Option<Shadow>> {
    if !args.shadow {
        return Ok(None);
    }
    let desk = context.desk().await?;
    let since = Some(moment::parse(&args.since, End::Start, &TimeZone::system(), desk.site.now())?);
    let search = Search { since, tenants: desk.operator().await?.tenants, ..Search::default() };
    trial::shadow(&desk.site, contract, &search, args.limit).await.map(Some)
}

pub fn in_words(shadow: &Shadow) -> Vec<Line> {
    let mut lines = Vec::new();
    for changed in shadow.changed.iter().take(CHANGES_SHOWN) {
        lines.extend([line(""), line(format!("{} (run {})", changed.title, changed.run))]);
        for change in &changed.changes {
            let (was, now) = (change.was.lines(), change.now.iter().flat_map(|now| now.lines()));
            let gone = was.clone().filter(|it| !now.clone().any(|other| other == *it)).map(|it| ('-', it));
            let new = now.clone().filter(|it| !was.clone().any(|other| other == *it)).map(|it| ('+', it));
            lines.extend(
                gone.chain(new).map(|(sign, words)| line(format!("  {sign} {}: {}", change.part, clip(words, 2_000)))),
            );
        }
    }
    let (writes, runs) = (count(shadow.writes, "write"), count(shadow.runs, "run"));
    lines.extend([line(""), line(format!("Of {writes} in {runs}, {} would change.", shadow.changed.len()))]);
    let notes = [
        (shadow.changed.len().saturating_sub(CHANGES_SHOWN), "Listed only with --json"),
        (shadow.masked, "Judged with masks in the place of values"),
        (shadow.gone, "Not judged, since their payloads are gone"),
    ];
    lines.extend(notes.into_iter().filter(|(n, _)| *n > 0).map(|(n, words)| line(format!("{words}: {n}."))));
    lines
}

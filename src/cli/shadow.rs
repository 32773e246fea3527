//! `indoubt contract check --shadow`

use jiff::tz::TimeZone;

use super::Context;
use super::output::{Line, line};
use crate::contract_test::Shadow;
use crate::domain::value::error::Result;
use crate::domain::value::text::{clip, count};
use crate::domain::value::time_input::{self, End};

const CHANGES_SHOWN: usize = 50;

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

pub async fn run(context: &Context, contract: &str, args: Shadowing) -> Result<Option<Shadow>> {
    if !args.shadow {
        return Ok(None);
    }
    let session = context.session().await?;
    let since = time_input::parse(&args.since, End::Start, &TimeZone::system(), session.clock.now())?;
    session.shadow(contract.into(), since, args.limit).await.map(Some)
}

pub fn in_words(shadow: &Shadow) -> Vec<Line> {
    let mut lines = Vec::new();
    for changed in shadow.changed.iter().take(CHANGES_SHOWN) {
        lines.extend([line(""), line(format!("{} (run {})", changed.title, changed.run))]);
        for change in &changed.changes {
            let was = change.was.lines();
            let now = change.now.iter().flat_map(|now| now.lines());
            let gone = was.clone().filter(|it| !now.clone().any(|other| other == *it)).map(|it| ('-', it));
            let new = now.clone().filter(|it| !was.clone().any(|other| other == *it)).map(|it| ('+', it));
            lines.extend(
                gone.chain(new).map(|(sign, words)| line(format!("  {sign} {}: {}", change.part, clip(words, 2_000)))),
            );
        }
    }
    let writes = count(shadow.writes, "write");
    let runs = count(shadow.runs, "run");
    lines.extend([line(""), line(format!("Of {writes} in {runs}, {} would change.", shadow.changed.len()))]);
    let notes = [
        (shadow.changed.len().saturating_sub(CHANGES_SHOWN), "Listed only with --json"),
        (shadow.masked, "Judged with masks in the place of values"),
        (shadow.gone, "Not judged, since their payloads are gone"),
    ];
    lines.extend(notes.into_iter().filter(|(n, _)| *n > 0).map(|(n, words)| line(format!("{words}: {n}."))));
    lines
}

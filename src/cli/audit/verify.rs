//! `indoubt audit verify`

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use crate::app::App;
use crate::audit::{self, BreakKind, Depth, Trust, Verification};
use crate::cli::output::{Line, line, progress, table};
use crate::cli::{Context, upgrade};
use crate::domain::log::anchor::Loss;
use crate::domain::log::bundle::Bundle;
use crate::domain::log::chain::PublicKey;
use crate::domain::projection::alert::Alert;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::limits;
use crate::domain::value::text::{count, grouped, list};
use crate::domain::value::time::Time;
use crate::home::read_text;
use crate::integrity::AnchorSink;
use crate::store::Age;

#[derive(clap::Args)]
pub struct Verify {
    /// An evidence bundle [default: the store]
    file: Option<PathBuf>,
    /// Check the events, signatures and anchors, and not the rows and payloads beside them
    #[arg(long, conflicts_with = "file")]
    chains_only: bool,
    #[command(flatten)]
    given: Given,
}

/// What a verifier has from elsewhere.
#[derive(clap::Args)]
pub struct Given {
    /// The installation's public key, or a file that holds it [default: the one that this home knows]
    #[arg(long, visible_alias = "public-key", value_name = "KEY")]
    key: Option<String>,
    /// A folder or URL with further anchors to check against
    #[arg(long, value_name = "PLACE")]
    anchors: Vec<String>,
}

impl Given {
    fn key(&self) -> Result<Option<PublicKey>> {
        let read = |key: &String| match Path::new(key).is_file() {
            true => read_text(key.as_ref(), 1 << 10)?.parse().map_err(|error: Error| error.within(key)),
            false => key.parse().map_err(|error: Error| error.within("--key").hint("Nor is it a file.")),
        };
        self.key.as_ref().map(read).transpose()
    }

    fn places(&self) -> Result<Vec<AnchorSink>> {
        let check = |text: &String| match AnchorSink::parse(text, "".as_ref()) {
            AnchorSink::Folder(path) if !path.exists() => Err(Kind::NotFound.because(format!("there is no {text}"))),
            place => Ok(place),
        };
        self.anchors.iter().map(check).collect()
    }
}

/// Also says whether there was a key to check it with.
pub async fn open_bundle(context: &Context, file: &Path, given: &Given) -> Result<(Bundle, Verification, bool)> {
    let bundle = Bundle::read(&read_text(file, limits::BUNDLE_BYTES)?).map_err(|error| error.within(file.display()))?;
    let mut trust = Trust { key: given.key()?.or(context.setup.home.pinned()?), anchors: None };
    for place in given.places()? {
        trust
            .anchors
            .get_or_insert_default()
            .extend(place.anchors(&*context.setup.transport, &context.setup.env).await?.flatten());
    }
    let found = audit::verify_bundle(&bundle, &trust);
    Ok((bundle, found, trust.key.is_some()))
}

pub async fn run(context: &Context, Verify { file, chains_only, given }: Verify) -> Result<()> {
    let (found, advice) = match file {
        Some(file) => {
            match open_bundle(context, &file, &given).await? {
                (_, Verification { ok: true, installation: Some(key), .. }, false) => {
                    return Err(Kind::Forbidden
                    .because(format!("the bundle holds together, but only its own word says that it is from the installation {key}"))
                    .hint("Get the public key from someone you trust (`indoubt audit key`), and pass --key."));
                }
                (_, found, _) => (found, "Do not rely on this file. Check --key, or ask for it again."),
            }
        }
        None => {
            let found = of_store(context, &given, if chains_only { Depth::Chains } else { Depth::All }).await?;
            let advice = match found.breaks.first() {
                Some(first) if first.kind == BreakKind::BadRow => {
                    "Keep a copy of the store. `indoubt store rebuild` makes the rows again from the events."
                }
                _ => "Keep the store as it is. If it was restored on purpose, see `indoubt audit release`.",
            };
            (found, advice)
        }
    };
    context.print(&found, || in_words(&found))?;
    found.breaks.first().map_or(Ok(()), |first| Err(Kind::Damaged.because(&first.message).hint(advice)))
}

async fn of_store(context: &Context, given: &Given, depth: Depth) -> Result<Verification> {
    let app = context.app_from(App::open_unverified).await?;
    // Rows that only claim to be older are checked as they stand, so that lowering their version hides no edit.
    let mut upgraded = Ok(());
    if depth == Depth::All && app.store.age().await? == Age::OlderSchema {
        upgraded = upgrade::if_needed(app).await;
    }
    let bar = progress("Verifying");
    bar.set_length(if depth == Depth::All { 2 } else { 1 } * app.store.stamp().await?.unsigned_abs());
    let found = audit::verify(&app.integrity, &[app.integrity.places()?, given.places()?].concat(), depth, &|events| {
        bar.inc(events as u64)
    })
    .await;
    bar.finish_and_clear();
    if let Some(first) = found.iter().flat_map(|found| &found.breaks).next() {
        // A home that may only read still gets its answer.
        let _ = app.health.raise(&Alert::broken(&first.message)).await;
    }
    // The rows went unchecked if the upgrade failed. A break is the more telling of the two.
    if found.as_ref().is_ok_and(|found| found.ok) {
        upgraded?;
    }
    match given.key()? {
        Some(key)
            if !app.registry.directory().await.is_ok_and(|directory| directory.public_keys().contains(&key))
                && found.as_ref().is_ok_and(|it| it.ok) =>
        {
            Err(Kind::Damaged.because("the store is not that of the installation that has this key"))
        }
        _ => found,
    }
}

fn in_words(found: &Verification) -> Vec<Line> {
    let time = |at: Time| at.written(&TimeZone::system(), "%F %T %Z");
    let rows = found.chains.iter().map(|chain| {
        let anchored =
            chain.anchored_at.map_or("none".into(), |at| format!("{}, at {}", grouped(chain.anchored), time(at)));
        [chain.chain.clone(), grouped(chain.events), anchored, chain.head.to_string()]
    });
    let mut lines = table(["CHAIN", "SOUND EVENTS", "ANCHORED", "LAST HASH"], rows, "No chain could be followed.");
    lines.extend(found.releases.iter().map(|it| {
        let lost = list(it.release.lost.iter().map(Loss::in_words));
        let lost = if lost.is_empty() { "no anchor showed a loss".into() } else { lost };
        line(format!(
            "The store went back before {} ({lost}). {} released it: “{}”",
            time(it.release.until),
            it.operator,
            it.release.reason
        ))
    }));
    lines.extend(found.notes.iter().map(line));
    lines.extend(found.breaks.iter().map(|found| line(format!("Broken ({}): {}.", found.kind, found.message))));
    lines.extend(found.ok.then(|| verdict(found)).into_iter().flatten().map(line));
    lines
}

fn verdict(found: &Verification) -> Vec<String> {
    let events = count(found.events as usize, "event");
    let decisions = count(found.decisions, "signed decision");
    let payloads = count(found.payloads, "payload");
    if let Some(run) = found.run {
        let what = match found.runs {
            1 => format!("run {run}"),
            runs => format!("incident {run} with {}", count(runs - 1, "run")),
        };
        return vec![format!("Verified {what}: {events}, {decisions} and {payloads}, sealed and anchored.")];
    }
    let reach = match found.chains.iter().map(|chain| chain.events - chain.anchored).sum::<i64>() {
        _ if found.anchors == 0 => {
            "There is no anchor here, so a cut-off end would not show. Run `indoubt audit anchor`.".into()
        }
        0 => "The anchors reach to the last event.".into(),
        rest => format!("The anchors do not reach the newest {}.", count(rest as usize, "event")),
    };
    let limit = if found.hmacs_checked { "" } else { " This home lacks the keys to check their HMACs." };
    vec![
        format!(
            "Verified {events}, {decisions}, {}, {payloads} and {}.{limit}",
            count(found.runs, "run"),
            count(found.anchors, "anchor")
        ),
        reach,
    ]
}

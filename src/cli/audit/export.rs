//! `indoubt audit export`

use std::path::PathBuf;

use crate::audit;
use crate::cli::Context;
use crate::cli::output::{self, line};
use crate::cli::words::word;
use crate::domain::value::error::{Kind, Result};
use crate::home::write_whole;

crate::domain::words! {
    pub enum Format { Bundle, Markdown, Fixture }
}

#[derive(clap::Args)]
pub struct Export {
    #[arg(long, value_name = "RUN", required_unless_present = "case")]
    run: Option<String>,
    /// The run of this case. A fixture then holds only the case's writes
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    case: Option<String>,
    /// The proof, a report for reading, or a test for `contract test` [default: bundle, or markdown for a FILE that ends in .md]
    #[arg(long, value_parser = word::<Format>())]
    format: Option<Format>,
    /// `-` is standard output [default: RUN.evidence.json, RUN.md or RUN.fixture.json]
    #[arg(long, short, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also hold what shows other runs: the lists that probes read, and pages with an earlier write on them
    #[arg(long)]
    with_others: bool,
}

pub async fn run(context: &Context, args: Export) -> Result<()> {
    let session = context.session().await?;
    let case = args.case.map(|id| id.parse()).transpose()?;
    let run = match case {
        Some(case) => session.page(case).await?.run,
        None => args.run.unwrap_or_default().parse()?,
    };
    let named_as_report = args.out.as_ref().is_some_and(|file| file.extension().is_some_and(|kind| kind == "md"));
    let format = args.format.unwrap_or(if named_as_report { Format::Markdown } else { Format::Bundle });
    let ending = match format {
        Format::Bundle => "evidence.json",
        Format::Markdown => "md",
        Format::Fixture => "fixture.json",
    };
    let file = args.out.unwrap_or_else(|| format!("{run}.{ending}").into());
    let text = match format {
        Format::Bundle => session.bundle(run, args.with_others).await?,
        Format::Fixture => session.fixture(run, case, args.with_others).await?,
        Format::Markdown => audit::markdown(&session.replay(run).await?, args.with_others).await?,
    };
    if file.as_os_str() == "-" {
        return output::write(&text);
    }
    if file.exists() && !file.is_file() {
        return Err(Kind::Invalid
            .because(format!("{} is not a file", file.display()))
            .hint("For standard output, pass -o -."));
    }
    write_whole(&file, text.as_bytes())?;
    let key = session.installation_keys().await?.first().copied();
    context.print(
        &serde_json::json!({ "run": run, "file": file.to_string_lossy(), "format": format, "key": key }),
        || {
            let check = key
                .filter(|_| format == Format::Bundle)
                .map(|key| format!("To check it: indoubt audit verify {} --key {key}", file.display()));
            let replay = (format == Format::Fixture)
                .then(|| format!("To replay it: indoubt contract test --fixture {}", file.display()));
            [format!("Wrote {}.", file.display())].into_iter().chain(check).chain(replay).map(line).collect()
        },
    )
}

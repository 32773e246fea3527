//! `indoubt audit export`

use std::path::PathBuf;

use crate::audit::{self, Replay};
use crate::cli::output::{self, line};
use crate::cli::{Context, word};
use crate::domain::error::{Kind, Result};
use crate::keys::write_whole;

crate::domain::words! {
    pub enum Format { Bundle, Markdown }
}

#[derive(clap::Args)]
pub struct Export {
    #[arg(long, value_name = "RUN")]
    run: String,
    /// The proof, or a report for reading [default: bundle, or markdown for a FILE that ends in .md]
    #[arg(long, value_parser = word::<Format>())]
    format: Option<Format>,
    /// `-` is standard output [default: RUN.evidence.json or RUN.md]
    #[arg(long, short, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also hold what shows other runs: the lists that probes read, and pages with an earlier write on them
    #[arg(long)]
    with_others: bool,
}

pub async fn run(context: &Context, args: Export) -> Result<()> {
    let (desk, run) = (context.desk().await?, args.run.parse()?);
    let named_as_report = args.out.as_ref().is_some_and(|file| file.extension().is_some_and(|kind| kind == "md"));
    let format = args.format.unwrap_or(if named_as_report { Format::Markdown } else { Format::Bundle });
    let file = args
        .out
        .unwrap_or_else(|| format!("{run}.{}", if format == Format::Bundle { "evidence.json" } else { "md" }).into());
    let text = match format {
        Format::Bundle => audit::bundle(&desk.site, desk.seal(run, args.with_others).await?).await?,
        Format::Markdown => {
            let replay = Replay::of_store(desk.site.clone(), &desk.operator().await?, run, desk.zone.clone()).await?;
            audit::markdown(&replay, args.with_others).await?
        }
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
    let key = desk.site.roster().await?.installation;
    context.print(
        &serde_json::json!({ "run": run, "file": file.to_string_lossy(), "format": format, "key": key }),
        || {
            let check = key
                .filter(|_| format == Format::Bundle)
                .map(|key| format!("To check it: indoubt audit verify {} --key {key}", file.display()));
            [format!("Wrote {}.", file.display())].into_iter().chain(check).map(line).collect()
        },
    )
}

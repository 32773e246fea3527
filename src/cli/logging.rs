//! Where log lines go, and how they look.

use crate::domain::value::text::visible;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::WorkerGuard;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(clap::Args)]
#[group(id = "logging")]
pub struct Options {
    /// The least severe lines to log. `info` has every change of state
    #[arg(long, value_enum, default_value_t = Level::Info, value_name = "LEVEL", ignore_case = true)]
    log_level: Level,
    /// How each line looks
    #[arg(long, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Off,
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    #[value(alias = "trace")]
    Debug,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// For a command or a workbench, whose user sees the changes of state elsewhere.
pub fn warnings_to(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let targets =
        Targets::new().with_target("indoubt", LevelFilter::INFO).with_target("indoubt::telemetry", LevelFilter::OFF);
    start(writer, targets, Format::Text);
}

/// For a server. Lines are dropped if nobody reads them, since a commit must not wait for that.
/// Those that are left are written when the result is dropped.
pub fn to_stderr(options: &Options) -> WorkerGuard {
    let (writer, guard) = tracing_appender::non_blocking(std::io::stderr());
    let level = match options.log_level {
        Level::Off => LevelFilter::OFF,
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    start(writer, Targets::new().with_target("indoubt", level), options.log_format);
    guard
}

fn start(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static, targets: Targets, format: Format) {
    let ours = tracing_subscriber::registry().with(targets);
    let lines = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let fields = fmt::format::debug_fn(|out, field, value| {
        let value = format!("{value:?}");
        match field.name() {
            "message" => out.write_str(&visible(&value)),
            name => write!(out, "{name}={}", visible(value.trim_matches('"'))),
        }
    });
    // Only the first call counts.
    let _ = match format {
        Format::Text => ours.with(lines.fmt_fields(fields.delimited(" "))).try_init(),
        Format::Json => ours.with(lines.json().flatten_event(true)).try_init(),
    };
}

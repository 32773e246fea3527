//! The health metrics in Prometheus's text format. They name no tenant and no person.

use crate::telemetry::{BUCKETS, COMMITS, Histogram, INTAKES, SENDS};
use std::fmt::Write;

use strum::VariantArray;

use crate::app::App;
use crate::domain::projection::health::{Concern, Figures, HealthReport, Queue, Spread, USUAL_WINDOW};
use crate::domain::types::case::CaseKind;
use crate::domain::value::error::Result;
use crate::domain::value::time::Span;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Sample = (Vec<(&'static str, String)>, Option<f64>);

#[derive(Default)]
struct Page(String);

impl Page {
    /// A sample with no value is left out, since zero would be a claim.
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let _ = writeln!(self.0, "# HELP indoubt_{name} {help}\n# TYPE indoubt_{name} gauge");
        for (labels, value) in samples.into_iter().filter_map(|(labels, value)| Some((labels, value?))) {
            let label = |(name, value): &(&str, String)| {
                format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
            };
            let labels = Vec::from_iter(labels.iter().map(label)).join(",");
            let _ = writeln!(
                self.0,
                "indoubt_{name}{} {value}",
                if labels.is_empty() { labels } else { format!("{{{labels}}}") }
            );
        }
    }

    fn histogram(&mut self, name: &str, help: &str, histogram: &Histogram) {
        let _ = writeln!(self.0, "# HELP indoubt_{name} {help}\n# TYPE indoubt_{name} histogram");
        let counts = histogram.counts();
        for (bound, count) in BUCKETS.iter().zip(counts) {
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
            let _ = writeln!(self.0, "indoubt_{name}_bucket{{le=\"{bound}\"}} {count}");
        }
        let _ = writeln!(self.0, "indoubt_{name}_sum {}", histogram.sum().as_secs_f64());
        let _ = writeln!(self.0, "indoubt_{name}_count {}", counts[BUCKETS.len() - 1]);
    }

    fn one(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.gauge(name, help, [(Vec::new(), value)]);
    }

    fn spread(&mut self, name: &str, help: &str, spread: &Spread) {
        self.gauge(
            name,
            help,
            [("p50", spread.median_ms), ("p95", spread.p95_ms)]
                .map(|(at, span)| by("percentile", at, span.map(seconds))),
        );
    }
}

fn seconds(span: Span) -> f64 {
    span.millis() as f64 / 1e3
}

fn by(label: &'static str, name: impl ToString, value: impl Into<Option<f64>>) -> Sample {
    (vec![(label, name.to_string())], value.into())
}

pub async fn page(app: &App) -> Result<String> {
    let health = app.health.health(&[], USUAL_WINDOW).await?;
    let now = app.now();
    let mut page = Page::default();
    page.one("workers", "Workers that are running.", Some(app.store.live_workers(now).await? as f64));
    let in_trouble = app.store.workers_say(now).await?.is_some_and(|trouble| !trouble.is_empty());
    page.one(
        "record_in_trouble",
        "1 while a worker finds fault with the chain or its anchors.",
        Some(u8::from(in_trouble).into()),
    );
    let down = app.store.closed_since(now - Span::seconds(30)).await?.iter().filter(|(_, it)| it.is_down).count();
    page.one("systems_down", "Accounts of systems that are marked down.", Some(down as f64));
    page.histogram("intake_seconds", "Taking a run in over HTTP, with its reads.", &INTAKES);
    page.histogram("commit_seconds", "Committing to the store, with the wait for its lock.", &COMMITS);
    page.histogram("send_seconds", "From sending a write to its reply or its time-out.", &SENDS);
    queues(&mut page, &health);
    ratios(&mut page, &health);
    counts(&mut page, &health);
    page.spread("decision_seconds", "Time spent on a decision.", &health.time_spent);
    page.spread(
        "confirmation_to_execution_seconds",
        "From an approval to its send.",
        &health.confirmation_to_execution,
    );
    let probes = health.probes.iter().map(|probe| by("action", &probe.action, probe.overrule_rate));
    page.gauge("probe_overruled_ratio", "Mismatches in which a person kept our record against the probe.", probes);
    let warnings = Concern::VARIANTS
        .iter()
        .map(|code| by("code", code, health.warnings.iter().filter(|it| it.code == *code).count() as f64));
    page.gauge("warnings", "The health screen's warnings.", warnings);
    Ok(page.0)
}

fn queues(page: &mut Page, health: &HealthReport) {
    let queue = |of: fn(&Queue) -> f64| {
        let queues = &health.queues;
        CaseKind::VARIANTS
            .iter()
            .map(move |kind| by("kind", kind, queues.iter().find(|it| it.kind == *kind).map_or(0.0, of)))
    };
    page.gauge("open_cases", "Cases in the queues.", queue(|it| it.open as f64));
    page.gauge("overdue_cases", "Of those, the ones that are past due.", queue(|it| it.overdue as f64));
    page.gauge("oldest_case_age_seconds", "How long the oldest has been open.", queue(|it| seconds(it.oldest_ms)));
}

fn ratios(page: &mut Page, health: &HealthReport) {
    let windows = |of: fn(&Figures) -> Option<f64>| {
        [by("window", "7d", of(&health.total)), by("window", "24h", of(&health.recent))]
    };
    page.gauge("approval_ratio", "Approvals among the requests that were decided.", windows(|it| it.approval_rate));
    page.gauge("edit_ratio", "Edits for each request that was decided.", windows(|it| it.edit_rate));
    page.gauge("expired_ratio", "Requests and approvals that ran out.", windows(|it| it.expired_share));
    page.gauge("intervention_ratio", "Writes whose outcome fell to a person.", windows(|it| it.intervention_rate));
}

fn counts(page: &mut Page, health: &HealthReport) {
    let record = &health.total.record;
    page.one("writes", "Writes in the last 7 days.", Some(record.writes as f64));
    let decided = [
        ("approved", record.approved),
        ("rejected", record.rejected),
        ("edited", record.edited),
        ("expired", record.expired),
    ];
    page.gauge(
        "confirmations",
        "What became of requests in the last 7 days.",
        decided.map(|(name, n)| by("outcome", name, n as f64)),
    );
    let reasons = [
        ("in_doubt", record.in_doubt),
        ("mismatch", record.mismatch),
        ("compensation", record.compensation),
        ("elevation", record.elevation),
    ];
    page.gauge(
        "interventions",
        "Cases opened in the last 7 days.",
        reasons.map(|(name, n)| by("reason", name, n as f64)),
    );
    page.one("duplicates_stopped", "Repeated submissions stopped in the last 7 days.", Some(record.duplicates as f64));
    page.one(
        "why_asked_flags",
        "Cases flagged \"why am I asked this?\" in the last 7 days.",
        Some(record.questions as f64),
    );
}

//! Carries an agent's W3C trace context on to the systems, and exports our spans by OTLP.
//!
//! A run keeps its context in its first event, since it may be sent days later and by another process. With no exporter,
//! our spans are nothing, and a system gets the agent's context as it came.

use crate::domain::call::outcome::Answer;
use crate::domain::call::outcome::Outcome;
use crate::domain::log::event::Proposal;
use crate::domain::state::step::Step;
use crate::domain::value::ids::RunId;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use std::collections::{BTreeMap, HashMap};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::domain::value::error::{Kind, Result};

/// W3C asks that this much of `tracestate` be passed on.
const LONGEST_STATE: usize = 512;

/// It sends what is left when it is dropped.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// `None` unless the `OTEL_*` variables name a collector.
    pub fn from_environment() -> Result<Option<Exporter>> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty()).map(|it| it.to_lowercase());
        let has_endpoint =
            variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT")).is_some();
        let is_wanted = variable("OTEL_TRACES_EXPORTER").map_or(has_endpoint, |names| names.contains("otlp"));
        if !is_wanted || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
            return Ok(None);
        }
        // The crate would default to JSON, and the specification says protobuf.
        let protocol =
            match variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL")).as_deref()
            {
                None | Some("http/protobuf") => Protocol::HttpBinary,
                Some("http/json") => Protocol::HttpJson,
                Some(other) => {
                    return Err(Kind::Usage
                        .because(format!("spans cannot be exported by `{other}`"))
                        .hint("Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json."));
                }
            };
        let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build().map_err(|error| {
            Kind::Usage
                .because(format!("spans cannot be exported: {error}"))
                .hint("Check the OTEL_EXPORTER_OTLP variables.")
        })?;
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
        let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("indoubt") };
        let provider =
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
        global::set_tracer_provider(provider.clone());
        Ok(Some(Exporter(provider)))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.0.shutdown();
    }
}

/// It ends when it is dropped.
pub struct Span(Context);

impl Span {
    /// `values_of` gives each line of a header that the agent has sent. A context that is malformed is dropped.
    pub fn of_intake(values_of: impl Fn(&str) -> Vec<String>) -> Span {
        let mut state = values_of("tracestate").join(",");
        while state.len() > LONGEST_STATE {
            state.truncate(state.rfind(',').unwrap_or(0));
        }
        let parent = [("traceparent".into(), values_of("traceparent").join(",")), ("tracestate".into(), state)];
        Span::start("submit run".into(), SpanKind::Server, parent.into(), Vec::new())
    }

    pub fn of_send(proposal: &Proposal, run: RunId, step: &Step) -> Span {
        let attributes = vec![
            KeyValue::new("indoubt.tenant", proposal.tenant.to_string()),
            KeyValue::new("indoubt.run", run.to_string()),
            KeyValue::new("indoubt.step", step.id.to_string()),
            KeyValue::new("indoubt.system", step.spec.system.clone()),
        ];
        let parent = proposal.trace.clone().into_iter().collect();
        Span::start(format!("send {}", step.spec.action), SpanKind::Client, parent, attributes)
    }

    fn start(name: String, kind: SpanKind, parent: HashMap<String, String>, attributes: Vec<KeyValue>) -> Span {
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &parent);
        let tracer = global::tracer("indoubt");
        let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
        Span(parent.with_span(span.start_with_context(&tracer, &parent)))
    }

    /// The headers that make another span its child. There are none outside a trace.
    pub fn context(&self) -> BTreeMap<String, String> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0, &mut headers);
        headers.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    pub fn end_with_run(self, run: Option<RunId>) {
        match run {
            Some(run) => self.0.span().set_attribute(KeyValue::new("indoubt.run", run.to_string())),
            None => self.0.span().set_status(Status::error("refused")),
        }
    }

    pub fn end_with(self, answer: &Answer) {
        let span = self.0.span();
        span.set_attribute(KeyValue::new("indoubt.outcome", answer.outcome.to_string()));
        span.set_attributes(answer.status.map(|status| KeyValue::new("http.response.status_code", i64::from(status))));
        if answer.outcome != Outcome::Applied {
            span.set_status(Status::error(answer.outcome.to_string()));
        }
    }
}

//! The OpenAPI document, from the table of routes, the answers' own types and the contract.

use crate::agent::RunList;
use crate::agent::{Functions, Tasks};
use crate::worker::CallPermit;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::route::{Gives, Route};
use crate::agent::{Found, Shape};
use crate::contract::{Action, GuardedRead};
use crate::domain::state::run::Report;
use crate::domain::state::ticket::TicketReport;

pub fn document(routes: &[Route], actions: &[&Action], reads: &[&GuardedRead]) -> Value {
    let mut types = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|it| it.definitions_path = "/components/schemas".into())
        .into_generator();
    let _ = [
        types.subschema_for::<Report>(),
        types.subschema_for::<TicketReport>(),
        types.subschema_for::<Found>(),
        types.subschema_for::<RunList>(),
        types.subschema_for::<CallPermit>(),
        types.subschema_for::<Tasks>(),
        types.subschema_for::<Functions>(),
    ];
    let mut schemas = json!(types.take_definitions(true));
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route);
        route.takes.into_iter().for_each(|shape| schemas[shape.to_string()] = json!(shape.schema()));
    }
    schemas["Problem"] = json!({
        "type": "object",
        "required": ["type", "title", "status", "detail"],
        "properties": { "type": string(), "title": string(), "status": { "type": "integer" }, "detail": string() },
    });
    schemas["Run"]["properties"]["permit"] = named("Permit");
    if !actions.is_empty() {
        schemas["Submission"]["properties"]["steps"]["items"] =
            json!({ "anyOf": Value::from_iter(actions.iter().map(|it| step(it))) });
    }
    for read in reads {
        let mut own = paths["/v1/reads/{name}"]["post"].clone();
        let mut body = json!(Shape::Lookup.schema());
        body["properties"]["params"] = json!(read.params.schema());
        own["operationId"] = json!(format!("read:{}", read.name));
        own["parameters"] = json!([parameter("Ticket")]);
        own["description"] = json!(read.description.as_deref().unwrap_or_default());
        own["requestBody"]["content"] = content(body);
        paths[format!("/v1/reads/{}", crate::domain::call::http::escape(&read.name))]["post"] = own;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "indoubt", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "webhooks": { "run.ended": { "post": webhook() } },
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}

fn string() -> Value {
    json!({ "type": "string" })
}

fn named(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

/// Any of its parameters may be an earlier step's result.
fn step(action: &Action) -> Value {
    let mut step = json!(Shape::Step.schema());
    let mut params = json!(action.params.schema());
    let taken = json!({ "type": "object", "anyOf": [{ "required": ["$from"] }, { "required": ["$concat"] }] });
    let declared = params["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    declared.for_each(|param| *param = json!({ "anyOf": [param, taken] }));
    step["title"] = json!(action.name);
    step["description"] = json!(action.description.as_deref().unwrap_or_default());
    step["properties"]["action"] = json!({ "const": action.name });
    step["properties"]["params"] = params;
    step
}

fn parameter(name: &str) -> Value {
    let (place, kind, about) = match name {
        "wait" => ("query", "string", "How long to wait for an outcome, such as 3s. At most 5m."),
        "dry_run" => ("query", "boolean", "Stores and sends nothing."),
        "begin" => {
            ("query", "string", "A random token. If your code can run the first step now, the answer has its `permit`.")
        }
        "steps" => ("query", "boolean", "With false, the list of steps is left empty."),
        "state" => ("query", "string", "Only runs in these states, with commas between them."),
        "limit" => ("query", "integer", "How many runs a page has. 50 by default, and at most 200."),
        "after" => ("query", "string", "The `next` of the page before."),
        "Idempotency-Key" => ("header", "string", "The same key returns the same run."),
        "Ticket" => ("header", "string", "The token of a ticket that names the caller as its holder."),
        _ => ("path", "string", ""),
    };
    json!({ "name": name, "in": place, "required": place == "path", "description": about, "schema": { "type": kind } })
}

fn operation(route: &Route) -> Value {
    let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let key = matches!(route.takes, Some(Shape::Submission)).then_some("Idempotency-Key");
    let is_public = matches!(route.gives, Gives::Public | Gives::Metrics);
    let headers = key.into_iter().chain((!is_public).then_some("Ticket"));
    let answer = |about: &str, schema| json!({ "description": about, "content": content(schema) });
    let mut responses = match route.gives {
        Gives::Run => json!({
            "200": answer("The run has ended.", named("Run")),
            "202": answer("It has not ended. Do not submit it again.", named("Run")),
        }),
        Gives::Runs => json!({ "200": answer("A page of runs.", named("RunList")) }),
        Gives::NewTicket => json!({ "201": answer("The ticket, with its token.", named("Ticket")) }),
        Gives::Ticket => json!({ "200": answer("The ticket.", named("Ticket")) }),
        Gives::Reading => json!({ "200": answer("What was read.", named("Reading")) }),
        Gives::Metrics => {
            json!({ "200": { "description": "OK.", "content": { "text/plain": { "schema": string() } } } })
        }
        Gives::Permit => json!({ "200": answer("Run the function once, and report.", named("Permit")) }),
        Gives::Functions => json!({ "200": answer("What the contract declares.", named("Functions")) }),
        Gives::Tasks => json!({ "200": answer("What there is to do, which may be nothing.", named("Tasks")) }),
        Gives::Receipt | Gives::Mcp | Gives::Public => json!({ "200": answer("OK.", json!({ "type": "object" })) }),
    };
    responses["default"] = json!({
        "description": "Refused or failed. `detail` names the cause and the next step.",
        "content": { "application/problem+json": { "schema": named("Problem") } },
    });
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "parameters": Value::from_iter(in_path.chain(route.options.iter().copied()).chain(headers).map(parameter)),
        "responses": responses,
    });
    if let Some(schema) =
        route.takes.map(named).or((route.gives == Gives::Mcp && route.method == axum::http::Method::POST)
            .then(|| json!({ "type": "object" })))
    {
        operation["requestBody"] = json!({ "required": true, "content": content(schema) });
    }
    if is_public {
        operation["security"] = json!([]);
    }
    operation
}

fn webhook() -> Value {
    let body = json!({ "type": { "const": "run.ended" }, "timestamp": string(), "data": named("Run") });
    json!({
        "summary": "A run has ended. Signed as Standard Webhooks has it",
        "security": [],
        "requestBody": { "content": content(json!({ "type": "object", "properties": body })) },
        "responses": { "2XX": { "description": "It is not sent again." } },
    })
}

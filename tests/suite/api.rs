//! The HTTP API, on the real server.

use indoubt::domain::types::step::Tier;

use crate::support::*;

on_both_stores!(a_run_is_submitted_followed_and_cancelled, another_tenant_sees_and_touches_nothing);
on_sqlite!(
    a_dry_run_stores_and_sends_nothing,
    the_openapi_document_is_valid_and_describes_the_answers,
    bad_requests_get_problems_that_name_the_cause,
    input_past_a_limit_is_refused,
    a_running_server_picks_up_new_tokens_and_contracts,
    a_server_told_to_stop_records_the_reply_that_is_out,
);

async fn a_run_is_submitted_followed_and_cancelled(rig: &Rig) {
    let server = rig.serve().await;
    assert_eq!(Server::send(server.request("GET /healthz")).await.0, 200);
    let (status, done) = server.call("POST /v1/runs?wait=50s", saga([waybill("1001")])).await;
    assert_eq!((status, &done["steps"][0]["result"]["id"]), (200, &json!("WB101")));

    let (status, held) = server.call("POST /v1/runs?wait=50s", refund(1250)).await;
    assert_eq!((status, &held["state"]), (202, &json!("awaiting_confirmation")));
    assert_has(&held["message"], "Do not submit it again");
    let id = held["id"].as_str().unwrap();
    assert_eq!(rig.cli(&format!("runs show {id} --json")).await.json(), held);
    let (status, cancelled) = server.call(&format!("POST /v1/runs/{id}/cancel"), "").await;
    assert_eq!((status, &cancelled["state"]), (200, &json!("cancelled")));
    assert_eq!(server.call(&format!("POST /v1/runs/{}/cancel", done["id"].as_str().unwrap()), "").await.0, 409);
    assert_eq!(rig.shop.writes(), ["POST /waybills"]);
}

async fn another_tenant_sees_and_touches_nothing(rig: &Rig) {
    let run = rig.submit(refund(1250)).await;
    let server = Server::start(rig.command(), &rig.add_agent("rival", "globex", "*", Tier::External).await).await;
    for route in [format!("GET /v1/runs/{run}"), format!("POST /v1/runs/{run}/cancel")] {
        assert_eq!(server.call(&route, "").await.0, 404);
    }
    let (_, theirs) = server.call("POST /v1/runs", refund(1250)).await;
    assert_eq!(json!([theirs["tenant"], theirs["duplicate"]]), json!(["globex", false]));
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
}

async fn a_dry_run_stores_and_sends_nothing(rig: &Rig) {
    let (server, stamp) = (rig.serve().await, rig.app.store.stamp().await.unwrap());
    let (_, run) = server.call("POST /v1/runs?dry_run=true", shipment()).await;
    assert_eq!(json!([run["state"], run["steps"][0]["request"]["path"]]), json!(["awaiting_confirmation", "/merges"]));
    assert_eq!(server.call("POST /v1/runs?dryrun=true", saga([waybill("1001")])).await.0, 400);
    assert_eq!((rig.app.store.stamp().await.unwrap(), rig.shop.writes()), (stamp, vec![]));
}

async fn bad_requests_get_problems_that_name_the_cause(rig: &Rig) {
    let (server, stamp) = (rig.serve().await, rig.app.store.stamp().await.unwrap());
    let refund_with = |params| saga([waybill("1001"), step("refund.create", params)]).to_string();
    for (body, status, cause) in [
        (String::new(), 400, "Not valid JSON"),
        (r#"{"steps": ["#.into(), 400, "line 1 column 11"),
        (r#"{"steps": [], "steps": []}"#.into(), 400, "duplicate key `steps`"),
        ("[]".into(), 422, "must be an object"),
        (r#"{"steps": []}"#.into(), 422, "at least one step"),
        (r#"{"tenant": "globex", "steps": []}"#.into(), 422, "The tenant comes from the token"),
        (saga([step("refund.creat", json!({}))]).to_string(), 422, "Did you mean `refund.create`?"),
        (refund_with(json!({ "charge": "ch_1", "amonut": 5 })), 422, "steps[1]: unknown parameter `amonut`"),
        (refund_with(json!({ "charge": "ch_1" })), 422, "`amount` is missing"),
        (refund_with(json!({ "charge": "ch_1", "amount": "5" })), 422, "must be an integer"),
        (refund_with(json!({ "charge": "ch_1", "amount": 0 })), 422, "at least 1"),
        (refund_with(json!({ "charge": { "$from": "steps[1].result.id" }, "amount": 5 })), 422, "not an earlier step"),
    ] {
        let (got, problem) = server.call("POST /v1/runs", &body).await;
        assert_eq!((got, &problem["status"]), (status, &json!(status)), "{body}");
        assert_has(&problem["detail"], cause);
    }
    let foreign = Rig::at(Db::Sqlite, Default::default()).await.token;
    for request in [server.request("POST /v1/runs"), server.request("POST /v1/runs").bearer_auth(foreign)] {
        let reply = request.body(refund(5).to_string()).send().await.unwrap();
        assert_eq!(reply.status(), 401);
        assert_eq!(reply.headers()["content-type"], "application/problem+json");
    }
    for (route, status) in [("GET /v1/runs/nope", 404), ("GET /v2", 404), ("DELETE /v1/runs", 405)] {
        assert_eq!(server.call(route, "").await.1["status"], status);
    }
    assert_eq!((rig.app.store.stamp().await.unwrap(), rig.shop.writes()), (stamp, vec![]));
}

async fn input_past_a_limit_is_refused(rig: &Rig) {
    let server = rig.serve().await;
    let steps = |kind, count| json!({ "kind": kind, "steps": vec![waybill("1001"); count] }).to_string();
    for (body, status, cause) in [
        (" ".repeat(17 << 20), 413, "16 MiB"),
        ("[".repeat(1_000_000), 400, "64 levels"),
        (steps("saga", 201), 422, "limit of 200"),
        (steps("batch", 20_001), 422, "limit of 20000"),
        (saga([mail(&"x".repeat(1 << 20))]).to_string(), 413, "1 MiB"),
    ] {
        let (got, problem) = server.call("POST /v1/runs", body).await;
        assert_eq!(got, status, "{problem}");
        assert_has(&problem["detail"], cause);
    }
    assert!(rig.mei.runs(Vec::new(), 1).await.unwrap().is_empty());
}

async fn a_running_server_picks_up_new_tokens_and_contracts(rig: &Rig) {
    let mut server = rig.serve().await;
    let token = rig.cli("agents rotate bot").await.ok();
    assert_eq!(server.call("POST /v1/runs", refund(5)).await.0, 401);
    server.token = token.trim().into();
    rig.amend_contract("50000\"\nthen = \"two_person\"", "1\"\nthen = \"deny\"").await;
    assert_eq!(server.call("POST /v1/runs", refund(5)).await.0, 403);
    rig.cli("agents revoke bot").await.ok();
    assert_eq!(server.call("POST /v1/runs", refund(1)).await.0, 401);
}

async fn a_server_told_to_stop_records_the_reply_that_is_out(rig: &Rig) {
    rig.fault(json!({ "on": "POST /waybills", "delay_ms": 500 }));
    let mut server = rig.serve().await;
    let (_, submitted) = server.call("POST /v1/runs", saga([waybill("1001")])).await;
    until("it is sent", async || !rig.effects().is_empty()).await;
    signal(server.process.id().unwrap(), "TERM").await;
    assert!(server.process.wait().await.unwrap().success());
    assert_eq!(rig.states(submitted["id"].as_str().unwrap().parse().unwrap()).await, "succeeded: succeeded");
}

/// JSON Schema allows an array without `items`, but client generators leave out each route that uses one.
fn assert_arrays_have_items(part: &serde_json::Value) {
    assert!(part["type"] != "array" || part.get("items").is_some(), "no items in {part}");
    let fields = part.as_object().into_iter().flat_map(|object| object.values());
    fields.chain(part.as_array().into_iter().flatten()).for_each(assert_arrays_have_items);
}

async fn the_openapi_document_is_valid_and_describes_the_answers(rig: &Rig) {
    let Some(python) = python() else { return };
    rig.extend_contract("[reads.orders]\nsystem = 'shop'\npath = '/orders'").await;
    let server = rig.serve().await;
    let public = Server::send(server.request("GET /openapi.json")).await.1;
    let own = server.call("GET /openapi.json", "").await.1;
    assert_eq!([&public, &own].map(|document| document.to_string().contains("refund.create")), [false, true]);
    assert_arrays_have_items(&public);
    assert_arrays_have_items(&own);
    let ticket = json!({ "action": "refund.*", "constraints": { "amount": { "max": 5 } } });
    let mut samples = Vec::new();
    for (path, takes, body, gives) in [
        ("/v1/runs", "Submission", shipment(), "Run"),
        ("/v1/runs?dry_run=true", "Submission", refund(5), "Run"),
        ("/v1/runs?wait=50s", "Submission", saga([waybill("7")]), "Run"),
        ("/v1/tickets", "NewTicket", ticket, "Ticket"),
        ("/v1/reads/orders", "Lookup", json!({}), "Reading"),
        ("/v1/reads/none", "Lookup", json!({}), "Problem"),
    ] {
        samples.extend([json!([gives, server.call(&format!("POST {path}"), &body).await.1]), json!([takes, body])]);
    }
    let check = "import json, sys, jsonschema, openapi_spec_validator as v\n\
        public, own, samples = json.load(open(sys.argv[1]))\n\
        v.validate(public); v.validate(own)\n\
        for name, it in samples: jsonschema.validate(it, {'$ref': '#/components/schemas/' + name, **own})";
    let file = rig.file("samples.json", json!([public, own, samples]).to_string());
    run(tokio::process::Command::new(python).args(["-c", check, &file])).await.ok();
}

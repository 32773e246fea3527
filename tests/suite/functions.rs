//! Writes that the agent's own code runs: the permit, the report, and probes and undos by a poll.

use futures_util::future::join_all;
use indoubt::domain::types::step::Tier;

use crate::support::*;

on_both_stores!(
    one_caller_gets_the_permit,
    an_undeclared_function_waits_for_a_person_and_runs_as_edited,
    a_missing_report_is_a_doubt_that_a_late_one_settles,
    a_probe_runs_in_the_callers_process,
    an_undo_runs_in_the_callers_process,
);
on_sqlite!(
    only_its_own_agent_begins_a_step_and_not_while_it_is_paused,
    a_write_that_was_not_sent_or_is_retried_gets_a_new_permit,
    a_step_that_nobody_begins_expires,
    the_same_call_in_another_place_is_no_repeat,
    a_function_cannot_go_beyond_its_grant_or_take_a_system_over,
    a_contract_gives_a_callers_system_no_request,
);

const QUEUE: &str = r#"
[systems.queue]
caller = true
timeout = "20s"

[actions."queue.send"]
system = "queue"
tier = "reversible"
params = { text = "string" }
"#;

async fn queue(rig: &Rig) -> Server {
    rig.skip_the_checker();
    rig.extend_contract(QUEUE).await;
    rig.serve().await
}

fn call(action: &str, text: &str, function: Value) -> Value {
    json!({ "steps": [{ "action": action, "params": { "text": text }, "function": function }] })
}

fn send(text: &str) -> Value {
    call("queue.send", text, Value::Null)
}

/// A run with one step, as its caller knows it.
struct Call<'a> {
    server: &'a Server,
    run: RunId,
    step: String,
}

impl Call<'_> {
    async fn submit(server: &Server, run: Value) -> Call<'_> {
        let (_, run) = server.call("POST /v1/runs", run).await;
        let id = run["id"].as_str().unwrap_or_else(|| panic!("{run}"));
        Call { server, run: id.parse().unwrap(), step: run["steps"][0]["id"].as_str().unwrap().into() }
    }

    async fn begin(&self, body: Value) -> (u16, Value) {
        self.server.call(&format!("POST /v1/steps/{}/begin", self.step), body).await
    }

    /// Waits until it can begin.
    async fn permit(&self) -> Value {
        let mut permit = Value::Null;
        until("it gets the permit", async || {
            let status;
            (status, permit) = self.begin(json!({})).await;
            status == 200
        })
        .await;
        permit
    }

    async fn report(&self, attempt: usize, outcome: &str) -> (u16, Value) {
        let body = json!({ "attempt": attempt, "outcome": outcome, "result": { "id": "m1" } });
        self.server.call(&format!("POST /v1/steps/{}/report", self.step), body).await
    }
}

async fn next_task(server: &Server, poll: Value) -> Value {
    server.call("POST /v1/tasks?wait=50s", poll).await.1["tasks"][0].take()
}

async fn one_caller_gets_the_permit(rig: &Rig) {
    let (server, other) = (queue(rig).await, rig.serve().await);
    let call = Call::submit(&server, send("hello")).await;
    let elsewhere = Call { server: &other, step: call.step.clone(), ..call };
    let ask = |n: usize| [&call, &elsewhere][n % 2].begin(json!({ "token": format!("try {n}") }));
    let answers = join_all((0..8).map(ask)).await;
    let winners = Vec::from_iter((0..8).filter(|n| answers[*n].0 == 200));
    assert_eq!((winners.len(), answers.iter().filter(|(status, _)| *status == 409).count()), (1, 7), "{answers:?}");
    assert_eq!(answers[winners[0]].1["params"], json!({ "text": "hello" }));
    assert_eq!(ask(winners[0]).await, answers[winners[0]], "the answer may have been lost");

    assert_eq!(call.report(2, "succeeded").await.0, 409);
    assert_eq!(call.report(1, "succeeded").await.1["state"], "succeeded");
    assert_eq!(
        [elsewhere.report(1, "succeeded").await.0, call.report(1, "failed").await.0, ask(winners[0]).await.0],
        [200, 409, 409]
    );
    let (_, again) = server.call("POST /v1/runs?begin=again", send("hello")).await;
    assert_eq!(
        json!([again["duplicate"], again["permit"], again["steps"][0]["result"]]),
        json!([true, null, { "id": "m1" }])
    );
    assert_has(json!(rig.events(call.run).await), "its caller's word that it succeeded");
}

async fn an_undeclared_function_waits_for_a_person_and_runs_as_edited(rig: &Rig) {
    rig.skip_the_checker();
    let server = rig.serve().await;
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
    let call =
        Call::submit(&server, call("sms.send", "Dear Bob", json!({ "description": "Mails.", "schema": schema }))).await;
    assert_has(&call.begin(json!({})).await.1["detail"], "it waits for a person");
    assert_eq!(rig.report(call.run).await["steps"][0]["tier"], "external");
    assert_has(rig.cli(&format!("cases show {}", rig.case(call.run).await.id)).await.ok(), "the outcome is its word");

    rig.cli(&format!("cases decide {} edit --set text=Hello --reason tone --yes", rig.case(call.run).await.id))
        .await
        .ok();
    until("it is edited", async || rig.report(call.run).await["steps"][0]["edited"] == true).await;
    rig.settle(call.run, "approve").await;
    assert_eq!(call.permit().await["params"], json!({ "text": "Hello" }));
    call.report(1, "succeeded").await;

    let draft = rig.cli("contract draft").await.ok();
    rig.extend_contract(&draft.replace("\"external\"", "\"reversible\"")).await;
    let (_, next) =
        server.call("POST /v1/runs?begin=t", self::call("sms.send", "Bye", json!({ "schema": schema }))).await;
    assert_eq!(next["permit"]["params"], json!({ "text": "Bye" }));
}

async fn a_missing_report_is_a_doubt_that_a_late_one_settles(rig: &Rig) {
    rig.skip_the_checker();
    rig.extend_contract(&QUEUE.replace("20s", "100ms")).await;
    let server = rig.serve().await;
    let call = Call::submit(&server, send("hello")).await;
    call.permit().await;
    rig.until_it_is(call.run, "needs_human: in_doubt").await;
    assert_has(&call.begin(json!({})).await.1["detail"], "its outcome is not known");
    assert_eq!(call.report(1, "succeeded").await.1["state"], "succeeded");
    assert!(rig.queue(&[]).await.is_empty());
}

async fn a_probe_runs_in_the_callers_process(rig: &Rig) {
    let server = queue(rig).await;
    let call = Call::submit(&server, call("queue.send", "hello", json!({ "probe": true }))).await;
    call.permit().await;
    call.report(1, "unknown").await;
    rig.until_it_is(call.run, "needs_human: in_doubt").await;
    let case = rig.case(call.run).await.id;
    until("the case says so", async || rig.cli(&format!("cases show {case}")).await.ok().contains("no process of bot"))
        .await;

    let task = next_task(&server, json!({ "probes": ["queue.send"], "is_first": true })).await;
    assert_eq!(json!([task["kind"], task["params"], task["step"]]), json!(["probe", { "text": "hello" }, call.step]));
    let route = format!("POST /v1/probes/{}", task["id"].as_str().unwrap());
    let rival = json!(rig.add_agent("rival", "acme", "*", Tier::External).await);
    assert_eq!(server.call_with(&rival, &route, json!({ "found": { "id": "forged" } })).await.0, 404);
    assert_eq!(server.call(&route, json!({})).await.0, 422);
    assert_eq!(server.call(&route, json!({ "found": {} })).await.0, 200);
    let task = next_task(&server, json!({ "probes": ["queue.send"] })).await;
    let route = format!("POST /v1/probes/{}", task["id"].as_str().expect("an empty object is no record"));
    assert_eq!(server.call(&route, json!({ "found": { "id": "m1" } })).await.0, 200);
    rig.until_it_is(call.run, "succeeded: succeeded").await;
    assert_eq!(rig.report(call.run).await["steps"][0]["result"], json!({ "id": "m1" }));
}

async fn an_undo_runs_in_the_callers_process(rig: &Rig) {
    let server = queue(rig).await;
    let step = |text| call("queue.send", text, json!({ "undo": true, "probe": true }))["steps"][0].clone();
    let first = Call::submit(&server, saga([step("one"), step("two")])).await;
    let second = Call { step: rig.report(first.run).await["steps"][1]["id"].as_str().unwrap().into(), ..first };
    assert_eq!(second.begin(json!({})).await.0, 409);
    first.permit().await;
    first.report(1, "succeeded").await;
    second.permit().await;
    second.report(1, "failed").await;

    let task = next_task(&server, json!({ "undos": ["queue.send:undo"] })).await;
    let undo = Call { step: task["step"].as_str().unwrap().into(), ..first };
    assert_eq!(undo.permit().await["params"], json!({ "params": { "text": "one" }, "result": { "id": "m1" } }));
    undo.report(1, "succeeded").await;
    rig.until_it_is(first.run, "compensated: compensated failed").await;
}

async fn only_its_own_agent_begins_a_step_and_not_while_it_is_paused(rig: &Rig) {
    let server = queue(rig).await;
    let call = Call::submit(&server, send("hello")).await;
    for (name, tenant, status) in [("peer", "acme", 403), ("rival", "globex", 404)] {
        let token = json!(rig.add_agent(name, tenant, "*", Tier::External).await);
        let report = json!({ "attempt": 1, "outcome": "succeeded" });
        for (verb, body) in [("begin", json!({})), ("report", report)] {
            assert_eq!(server.call_with(&token, &format!("POST /v1/steps/{}/{verb}", call.step), body).await.0, status);
        }
    }
    let twin = json!(rig.add_agent("twin", "acme", "*", Tier::External).await);
    assert_eq!(
        server.call_with(&twin, &format!("GET /v1/runs/{}", call.run), "").await.1["steps"][0]["can_begin"],
        false
    );
    rig.cli("pause system queue --reason test").await.ok();
    assert_has(&call.begin(json!({})).await.1["detail"], "paused");
    assert_eq!(server.call(&format!("GET /v1/runs/{}", call.run), "").await.1["steps"][0]["can_begin"], false);
    rig.cli("resume system queue").await.ok();
    assert_eq!(call.permit().await["attempt"], 1);
    call.report(1, "succeeded").await;

    let ours = Call::submit(&server, refund(1_000)).await;
    assert_has(&ours.begin(json!({})).await.1["detail"], "is sent by indoubt itself");
}

async fn a_write_that_was_not_sent_or_is_retried_gets_a_new_permit(rig: &Rig) {
    let server = queue(rig).await;
    let call = Call::submit(&server, send("hello")).await;
    call.permit().await;
    call.report(1, "not_sent").await;
    assert_eq!(call.permit().await["attempt"], 2);
    call.report(2, "unknown").await;
    rig.until_it_is(call.run, "needs_human: in_doubt").await;
    assert_eq!(call.begin(json!({})).await.0, 409);
    rig.settle(call.run, "retry").await;
    assert_eq!(call.permit().await["attempt"], 3);
    assert_eq!(call.report(3, "succeeded").await.1["state"], "succeeded");
}

async fn a_step_that_nobody_begins_expires(rig: &Rig) {
    rig.skip_the_checker();
    rig.extend_contract(QUEUE).await;
    let run = rig.submit(send("hello")).await;
    assert_eq!(rig.states(run).await, "running: queued");
    rig.pass(Span::hours(25)).await;
    assert_eq!(rig.states(run).await, "expired: expired");
    assert_has(&rig.report(run).await["message"], "no process of bot that runs it was connected");
}

async fn the_same_call_in_another_place_is_no_repeat(rig: &Rig) {
    let server = queue(rig).await;
    let at = async |mut run: Value, place: &str| {
        run["place"] = place.into();
        Call::submit(&server, run).await.run
    };
    let first = at(send("hello"), "ada's laptop").await;
    assert_eq!(at(send("hello"), "ada's laptop").await, first);
    assert_ne!(at(send("hello"), "bo's laptop").await, first);
    assert_eq!(at(refund(1_000), "here").await, at(refund(1_000), "there").await);
}

async fn a_function_cannot_go_beyond_its_grant_or_take_a_system_over(rig: &Rig) {
    let (server, version) = (rig.serve().await, rig.mei.contract_version().await.unwrap());
    let narrow = json!(rig.add_agent("narrow", "acme", "mail.*", Tier::External).await);
    let careful = json!(rig.add_agent("careful", "acme", "*", Tier::Reversible).await);
    for token in [narrow, careful] {
        assert_eq!(server.call_with(&token, "POST /v1/runs", call("sms.send", "hi", json!({}))).await.0, 403);
    }
    let mut joined = call("sms.send", "", json!({}));
    joined["steps"][0]["params"]["text"] = json!({ "$concat": ["a", "b"] });
    for (run, cause) in [
        (call("pay.anything", "hi", json!({})), "pay is called by indoubt itself"),
        (call("refund.create", "hi", json!({})), "pay is called by indoubt itself"),
        (call("sms send", "hi", json!({})), "cannot name a function"),
        (call("sms.send", "hi", json!({ "tier": "rewritable" })), "tier"),
        (joined, "$concat"),
    ] {
        let (status, problem) = server.call("POST /v1/runs", run).await;
        assert_eq!(status, 422);
        assert_has(&problem["detail"], cause);
    }
    assert_eq!(rig.mei.contract_version().await.unwrap(), version);
}

async fn a_contract_gives_a_callers_system_no_request(rig: &Rig) {
    for (text, cause) in [
        (QUEUE.replace("caller = true", "caller = true\nurl = \"http://127.0.0.1:1\""), "`url` has no place here"),
        (format!("{QUEUE}write = {{ path = \"/send\" }}"), "it has no `write`"),
        (format!("{QUEUE}probe = {{ path = \"/sent\" }}"), "path"),
    ] {
        rig.cli(&format!("contract check {}", rig.file("unfit.toml", text))).await.fails(1, cause);
    }
}

/// The package has tests of its own, which run against this build.
#[test]
fn the_python_package_passes_its_tests() {
    let skipped = "the Python package's tests are not run";
    let (Some(python), Some(_)) =
        (outside("INDOUBT_TEST_CLIENT_PYTHON", skipped), outside("INDOUBT_TEST_TEMPORAL", skipped))
    else {
        return;
    };
    pytest(&python, "clients/python");
}

//! Whom the operator routes let in, and what each gets there.

use std::collections::BTreeSet;

use indoubt::agent::{AgentSession, Submission};
use indoubt::domain::log::chain::Purpose;
use indoubt::domain::projection::query::{Part, Query};
use indoubt::domain::types::command::{Command, CommandKind, SignedCommand};
use indoubt::domain::types::decision::Via;
use indoubt::domain::types::incident::IncidentChange;
use indoubt::domain::types::principal::Role;
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::digest::Digest;
use indoubt::domain::value::ids::DecisionId;
use indoubt::domain::value::internal::with_internal_fields;
use indoubt::domain::value::payload::Payload;
use indoubt::operator::remote::{CALL_PATH, HELLO_PATH, Hello, Proof, STALE};
use indoubt::operator::{Choice, Request};
use strum::{VariantArray, VariantNames};

use crate::support::*;

on_both_stores!(each_route_gives_a_caller_only_what_is_theirs);
on_sqlite!(
    a_request_works_once_and_only_as_it_was_signed,
    another_tenants_changes_are_not_pushed,
    odd_arguments_are_refused,
    no_order_holds_up_the_others,
);

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn body_of(request: &Value) -> String {
    json!({ "zone": "UTC", "offset": 0, "request": request }).to_string()
}

/// The header that proves `body` to be from `name`, signed with the key of `signer`.
async fn proof(rig: &Rig, url: &str, (name, signer): (&str, &str), body: &str) -> String {
    let hello = http().get(format!("{url}{HELLO_PATH}")).send().await.unwrap().text().await.unwrap();
    let Hello { installation, challenge, .. } = serde_json::from_str(&hello).unwrap();
    let proof = Proof {
        installation,
        operator: name.parse().unwrap(),
        challenge,
        number: 0,
        body: Digest::of(&[body.as_bytes()]),
    };
    proof.signed_by(&key_of(&rig.app, signer))
}

async fn post(url: &str, authorization: &str, body: &str) -> (u16, String) {
    let request = http().post(format!("{url}{CALL_PATH}")).header("authorization", authorization).body(body.to_owned());
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

async fn call(rig: &Rig, url: &str, name: &str, request: &Value) -> (u16, String) {
    let body = body_of(request);
    post(url, &proof(rig, url, (name, name), &body).await, &body).await
}

fn whole(value: &impl serde::Serialize) -> Value {
    serde_json::from_str(&with_internal_fields(value).unwrap()).unwrap()
}

/// What the tenant `acme` has that a request can name.
struct Things {
    page: indoubt::operator::Page,
    batch_case: Value,
    done: RunId,
    write: Value,
    ids: Value,
}

async fn fill(rig: &Rig) -> Things {
    rig.add_operator("secretary", Role::Support, &["acme"]).await;
    let done = rig.submit(saga([waybill("secret order")])).await;
    let page = rig.case(rig.submit(saga([mail("secret text")])).await).await;
    let batch_case = json!(rig.case(rig.submit(batch((0..5).map(|n| mail(&format!("secret {n}"))))).await).await.id);
    let agent = AgentSession::with_token(&rig.app, &rig.token).await.unwrap();
    let terms = json!({ "action": "waybill.create", "targets": ["secret"], "max_calls": 1, "lifetime": "1h" });
    let ticket =
        json!(agent.issue(&indoubt::domain::value::json::Json::parse(&terms.to_string()).unwrap()).await.unwrap());
    let incident = rig.cli("incidents open secret --query secret --json").await.json();
    let policy = rig
        .cli("policies add voucher.give --total 1 --tenant acme --when true --count 1 --for 1h --reason secret --json")
        .await
        .json();
    let seal = rig.mei.seal(done, Vec::new(), false).await.unwrap();
    rig.clock.catch_up();
    let ids = json!({ "ticket": ticket["id"], "incident": incident["id"], "policy": policy["id"], "seal": seal });
    Things { page, batch_case, done, write: json!(rig.run(done).await.step_at(0).unwrap().id), ids }
}

/// One of each, about the things of `acme`. What it hands in is signed by `name`.
async fn every_request(rig: &Rig, things: &Things, name: &str) -> Value {
    let Things { page, batch_case, done, write, ids } = things;
    let (case, run, key) = (page.id, page.run, key_of(&rig.app, name));
    let choice = Choice::new(Remedy::Approve, "Fine.", Via::Script);
    let (mut statement, mut decision) = rig.mei.sign(page, &choice).await.unwrap();
    statement.operator = name.parse().unwrap();
    decision.signed = key.sign(Purpose::Decision, &statement);
    decision.typed = None;
    let cancel = || {
        let (id, command) = (
            DecisionId::new(rig.app.now(), rig.app.setup.rng.random()),
            CommandKind::Run { run, order: RunOrder::Cancel },
        );
        let order = Command {
            id,
            operator: name.parse().unwrap(),
            ordered_at: rig.app.now(),
            command,
            typed: None,
            values: None,
        };
        SignedCommand { signed: key.sign(Purpose::Order, &order), typed: None, values: None }
    };
    let listed = json!({ "kinds": [], "filter": "" });
    let draft = json!({ "tenant": "acme", "action": "mail.send", "when": "true", "count": "1", "total": "", "lasts": "1h", "reason": "Why not" });
    let params = rig.run(*done).await.step_at(0).unwrap().plan.params;
    let parts = [
        json!({
            "operator": {}, "stamp": {}, "next_change": {}, "status": {}, "live_workers": {}, "outages": {}, "risks": {},
            "health": { "window": Span::hours(1) }, "operators": {}, "agents": {}, "mode_history": {},
            "contract_version": {}, "installation_keys": {},
            "queue": { "listed": listed, "order": "due", "limit": 99 },
            "groups": { "listed": listed, "by": "action", "limit": 99 },
            "running_batches": { "filter": "", "limit": 99 }, "counts": { "filter": "" },
            "own_cases": {}, "risks_window": {}, "sign_out": {}, "assignees": { "cases": [case] }, "row": { "id": case }, "find": { "id": case },
        }),
        json!({
            "page": { "case": case }, "follow_page": { "case": case }, "page_for_bulk": { "case": case },
            "item": { "case": batch_case, "place": 0 }, "item_params": { "case": batch_case, "places": [0] },
            "raw": { "case": case }, "resting_state": { "case": case }, "move_on": { "to": case },
            "check_decision": { "statement": statement, "choice": whole(&choice), "is_in_bulk": false },
            "check_bulk_approval": { "cases": 1 }, "check_handling": { "case": case, "handling": { "note": "Hello" } },
            "submit_decision": { "decision": decision }, "submit_command": { "command": cancel() },
            "submit_undos": { "orders": [cancel()] }, "fate_of": { "decision": statement.id }, "reopening": { "case": case },
        }),
        json!({
            "writes": { "query": "", "order": "newest", "limit": 99 }, "write_groups": { "query": "", "by": "customer" },
            "why_no_write": { "query": "order" }, "writes_to_undo": { "query": "tenant:acme" },
            "write": { "id": write }, "write_page": { "id": write }, "correction_forms": { "id": write },
            "incidents": {}, "incident": { "id": ids["incident"] }, "check_incident": { "query": "order" },
            "policies": {}, "preview": { "draft": draft }, "check_policy": { "draft": draft },
            "tenant_of_policy": { "id": ids["policy"] },
            "tickets": { "limit": 99 }, "ticket": { "id": ids["ticket"] }, "revoke_ticket": { "id": ids["ticket"] },
        }),
        json!({
            "runs": { "states": [], "limit": 99 }, "search": { "query": [], "limit": 99 }, "tenant_of": { "run": run },
            "run_events": { "run": run }, "report": { "run": run }, "run_record": { "run": run },
            "replay_stamp": { "run": run }, "payloads": { "run": done, "wanted": [params] },
            "try_seal": { "run": done, "other_runs": [], "with_others": true }, "sealed_bundle": { "seal": ids["seal"] },
            "fixture": { "run": done, "with_others": true },
            "shadow": { "contract": "", "since": "2000-01-01T00:00:00Z", "limit": 99 },
        }),
    ];
    Value::Object(parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect())
}

/// The calls that a person of another tenant may make with these requests. Their answers must hold nothing of `acme`.
const LISTS: &str = "operator stamp next_change status live_workers outages risks health operators agents mode_history \
    contract_version installation_keys queue groups running_batches counts own_cases risks_window row find check_bulk_approval submit_command \
    submit_undos fate_of writes write_groups why_no_write writes_to_undo incidents check_incident policies tickets runs \
    search replay_stamp shadow";

async fn each_route_gives_a_caller_only_what_is_theirs(rig: &Rig) {
    let (things, url) = (fill(rig).await, serve_api(&rig.app).await);
    let (admin, mei) = (&rig.app.admin, &rig.mei.name);
    admin
        .add_operator(
            mei,
            &"rival".parse().unwrap(),
            <Role as VariantArray>::VARIANTS,
            &["globex".parse().unwrap()],
            &[],
            None,
        )
        .await
        .unwrap();
    rig.add_operator("reader", Role::Reviewer, &["acme"]).await;
    rig.add_operator("gone", Role::Approver, &["acme"]).await;
    rig.cli("operators revoke gone").await.ok();

    for name in ["rival", "reader", "gone"] {
        let requests = every_request(rig, &things, name).await;
        let requests = requests.as_object().unwrap();
        assert_eq!(
            BTreeSet::from_iter(requests.keys().map(String::as_str)),
            Request::VARIANTS.iter().copied().collect()
        );
        for (route, arguments) in requests {
            let request = json!({ route: arguments });
            assert_eq!(
                post(&url, &format!("Bearer {}", rig.token), &body_of(&request)).await.0,
                401,
                "an agent at {route}"
            );
            let (status, answer) = call(rig, &url, name, &request).await;
            assert_eq!(status, if name == "gone" { 401 } else { 200 }, "{name} at {route}: {answer}");
            let is_refused = !answer.starts_with("{\"Ok\"");
            match name {
                "rival" => {
                    assert!(is_refused || LISTS.split(' ').any(|it| it == route), "{route}: {answer}");
                    let ids = [things.done.to_string(), things.page.run.to_string()];
                    let words = ["secret", "acme", "\"bot\""]
                        .into_iter()
                        .chain(ids.iter().map(String::as_str).filter(|_| !is_refused));
                    // All tenants share the contract, and one of its rules names this host.
                    let answer = answer.replace("acme.example.com", "");
                    words.for_each(|word| assert!(!answer.contains(word), "{route} shows {word}: {answer}"));
                }
                "reader" => {
                    let needs_a_role = [
                        "check_decision",
                        "submit_decision",
                        "correction_forms",
                        "preview",
                        "check_policy",
                        "revoke_ticket",
                        "sign_out",
                    ]
                    .contains(&route.as_str());
                    assert_eq!(is_refused, needs_a_role, "{route}: {answer}");
                }
                _ => {}
            }
        }
        rig.work().await;
        assert_eq!(rig.states(things.page.run).await, "awaiting_confirmation: awaiting_confirmation");
    }
    assert_eq!(rig.effects().len(), 1);
    assert_has(call(rig, &url, "rival", &json!({ "counts": { "filter": "" } })).await.1, r#""counts":[]"#);
}

async fn a_request_works_once_and_only_as_it_was_signed(rig: &Rig) {
    let (url, other_process) = (serve_api(&rig.app).await, serve_api(&rig.app).await);
    let body = body_of(&json!({ "agents": {} }));
    let signed = proof(rig, &url, ("mei", "mei"), &body).await;
    assert_eq!(post(&url, &signed, &body_of(&json!({ "operators": {} }))).await.0, 401);
    assert_eq!(post(&other_process, &signed, &body).await, (STALE, String::new()));
    assert_has(post(&url, &signed, &body).await.1, "acme");
    let (status, answer) = post(&url, &signed, &body).await;
    assert_eq!(status, 401);
    assert_has(answer, "made before");
    assert_eq!(post(&url, &proof(rig, &url, ("mei", "noor"), &body).await, &body).await.0, 401);
}

async fn another_tenants_changes_are_not_pushed(rig: &Rig) {
    let rival = rig.add_operator("rival", Role::Approver, &["globex"]).await;
    let marks = async || (rival.next_change(None).await.unwrap(), rig.noor.next_change(None).await.unwrap());
    let before = marks().await;
    let case = rig.case(rig.submit(refund(100)).await).await.id;
    let after_a_run = marks().await;
    rig.mei.move_on(None, Some(case)).await.unwrap();
    let after_a_look = marks().await;
    assert_eq!([after_a_run.0, after_a_look.0], [before.0; 2]);
    assert!(before.1 != after_a_run.1 && after_a_run.1 != after_a_look.1);
}

/// An approver of the tenant `globex`, which has a write of its own.
async fn rival(rig: &Rig) -> std::sync::Arc<indoubt::operator::OperatorSession> {
    let token = rig.add_agent("their-bot", "globex", "*", Tier::External).await;
    let submission = Submission::parse(&saga([mail("Hello")]).to_string()).unwrap();
    AgentSession::with_token(&rig.app, &token).await.unwrap().submit(&submission, None).await.unwrap();
    rig.add_operator("rival", Role::Approver, &["globex"]).await
}

async fn odd_arguments_are_refused(rig: &Rig) {
    let run = rig.outage(0..1, 502).await[0];
    let deep =
        Choice { set: vec![("a.".repeat(200_000), "1".into())], ..Choice::new(Remedy::Applied, "Seen.", Via::Script) };
    assert_has(rig.mei.decide(&rig.case(run).await, &deep).await.unwrap_err(), "nested deeper");

    let words = Query(vec![Part::new(None, "word"); 5_000]);
    assert_has(rig.mei.search(words, 1).await.err().unwrap(), "32");
    assert_has(rig.mei.try_seal(run, vec![run; 30_000], false).await.err().unwrap(), "at most");
    let case = rig.case(rig.submit(batch((0..5).map(|n| mail(&n.to_string())))).await).await.id;
    assert_has(rig.mei.item_params(case, vec![0; 1_000]).await.unwrap_err(), "named twice");

    let rival = rival(rig).await;
    rig.add_operator("secretary", Role::Support, &["acme"]).await;
    assert!(!rival.why_no_write("by:secretari".into()).await.unwrap_err().in_full().contains("secretary"));
    rig.cli("pause agent bot --reason secret").await.ok();
    assert!(rival.outages().await.unwrap().is_empty());
    let theirs = rig.cli("--as rival cases list --json").await.json()[0]["id"].as_str().unwrap().to_owned();
    let refusal = rig.cli(&format!("--as rival cases assign {theirs} secretari")).await;
    assert!(refusal.err.contains("no operator") && !refusal.err.contains("secretary"), "{}", refusal.err);
    rig.add_operator("reader", Role::Reviewer, &["acme"]).await;
    rig.cli("--as reader incidents open Trouble --query voucher").await.fails(1, "role");
}

async fn no_order_holds_up_the_others(rig: &Rig) {
    let rival = rival(rig).await;
    let (taken, tenant) = (rig.submit(refund(1_250)).await, "globex".parse().unwrap());
    let command =
        CommandKind::Incident { incident: taken, tenant, change: IncidentChange::Opened, text: "order".into() };
    let title = Payload { salt: rig.app.setup.rng.random(), json: json!("Trouble").to_string() };
    let id = DecisionId::new(rig.app.now(), rig.app.setup.rng.random());
    let order = Command {
        id,
        operator: rival.name.clone(),
        ordered_at: rig.app.now(),
        command,
        typed: None,
        values: Some(title.commitment()),
    };
    let signed = key_of(&rig.app, "rival").sign(Purpose::Order, &order);
    rival.submit_command(SignedCommand { signed, typed: None, values: Some(title) }.into()).await.unwrap();
    rig.work().await;
    assert_has(rival.until_taken(id).await.unwrap_err(), "carried out before");

    rig.extend_contract("[[actions.'refund.create'.rules]]\nwhen = 'before.refunded > 9'\nthen = 'deny'").await;
    let run = rig.submit(refund_on("ch_2", 1_250)).await;
    rig.fault(json!({ "on": "GET /charges", "status": 503, "times": 9 }));
    let refusal = rig.decide_as(&rig.mei, run, Remedy::Edit, &[("amount", "700")]).await.unwrap_err();
    assert_has(refusal, "could not be read");
}

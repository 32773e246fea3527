//! On, off, on: repeats of an action that declares neither `target` nor `key`.

use indoubt::agent::{AgentSession, Submission};
use indoubt::domain::types::step::Tier;

use crate::support::*;

on_both_stores!(
    a_rewritable_write_is_sent_again_after_a_different_one,
    any_other_goes_to_a_person_beside_the_earlier_write,
    an_earlier_run_answers_until_its_outcome_has_been_told,
    only_the_same_agent_user_and_action_make_a_new_wish,
    a_switch_that_is_turned_many_times_still_knows_a_retry,
    a_forged_record_of_telling_sends_nothing,
    a_workflow_that_replays_with_its_keys_opens_no_case,
);
on_sqlite!(
    an_open_run_answers_whatever_came_since,
    behind_a_guard_any_tool_of_the_server_makes_a_new_wish,
    a_declared_key_keeps_answering,
    a_different_write_that_had_no_effect_makes_no_new_wish,
    a_later_step_of_the_same_saga_makes_a_new_wish,
    a_batch_is_sent_again_after_a_different_one,
    a_rejection_is_not_got_around,
    a_write_that_holds_its_key_is_never_sent_unasked,
    an_outcome_that_a_person_asserted_is_told_first,
    a_read_tells_only_the_agent_that_made_it,
    a_webhook_tells_once_it_is_delivered,
    a_caller_that_hung_up_has_not_been_told,
    a_submit_that_could_not_print_has_not_told,
);

const ALARM: &str = r#"
[actions."alarm.set"]
system = "shop"
tier = "rewritable"
params = { state = "string" }
write = { path = "/tags", json = { ticket = "alarm", tag = "${params.state}", ref = "${step.id}" } }
"#;

fn alarm(state: &str) -> Value {
    step("alarm.set", json!({ "state": state }))
}

fn alarm_states(rig: &Rig) -> Vec<String> {
    let effects = rig.effects();
    effects.iter().filter_map(|words| words.strip_prefix("Tagged ticket alarm as ")).map(Into::into).collect()
}

async fn tell(rig: &Rig, token: &str, run: RunId) {
    let session = AgentSession::with_token(&rig.app, token).await.unwrap();
    session.report(&rig.run(run).await).await.unwrap();
}

/// Submits a run, and reads how it stands afterwards.
async fn told(rig: &Rig, run: Value) -> RunId {
    let id = rig.submit(run).await;
    tell(rig, &rig.token, id).await;
    id
}

async fn a_rewritable_write_is_sent_again_after_a_different_one(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::ALL {
        let mut ada = house.caller(door, "ada");
        for value in ["on", "on", "off", "on", "on", "off"] {
            ada.ask("set_alarm", value).await;
        }
        assert_eq!(ada.sent(), ["on", "off", "on", "off"], "{door:?}");
    }
    assert_eq!(rig.queue(&[]).await.len(), 0);
}

async fn any_other_goes_to_a_person_beside_the_earlier_write(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::ALL {
        let mut ada = house.caller(door, "ada");
        let (first, _) = ada.ask("make_link", "a").await;
        ada.ask("make_link", "b").await;
        let (third, _) = ada.ask("make_link", "a").await;
        let page = rig.case(third).await;
        assert_has(json!(page.situation), "has made a different one in between");
        assert!(page.comparisons.iter().any(|sides| sides.heading == "Beside the earlier write"));
        assert_eq!(rig.run(third).await.step_at(0).unwrap().plan.repeats.as_ref().unwrap().run, first);
        assert_eq!(ada.sent(), ["a", "b"], "{door:?}");

        rig.settle(third, "approve").await;
        assert_eq!(ada.ask("make_link", "a").await.0, third, "{door:?}");
        assert_eq!(ada.sent(), ["a", "b", "a"], "{door:?}");
    }
}

async fn an_earlier_run_answers_until_its_outcome_has_been_told(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::ALL {
        let mut ada = house.caller(door, "ada");
        let first = ada.ask_and_approve("announce", "dinner").await;
        ada.ask_and_approve("announce", "bedtime").await;
        let (answered_by, answer) = ada.ask("announce", "dinner").await;
        assert_eq!(answered_by, first, "{door:?}");
        assert_has(answer, &format!("receipt for {}", ada.user));

        // Another process knows what the first has told.
        let (anew, _) = house.caller(door, "ada").ask("announce", "dinner").await;
        assert_has(json!(rig.case(anew).await.situation), "has made a different one in between");
        assert_eq!(ada.sent(), ["dinner", "bedtime"], "{door:?}");
    }
}

async fn an_open_run_answers_whatever_came_since(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::ALL {
        let mut ada = house.caller(door, "ada");
        let (open, _) = ada.ask("announce", "dinner").await;
        // From another client, since behind a guard one client's calls wait for its earlier ones.
        house.caller(door, "ada").ask_and_approve("announce", "bedtime").await;
        assert_eq!(ada.ask("announce", "dinner").await.0, open, "{door:?}");
    }
}

async fn only_the_same_agent_user_and_action_make_a_new_wish(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let set = |user: &str, state: &str| json!({ "on_behalf_of": user, "steps": [alarm(state)] });
    told(rig, set("ada", "before")).await;
    let on = told(rig, set("ada", "on")).await;

    told(rig, set("bob", "off for bob")).await;
    told(rig, saga([alarm("off for nobody")])).await;
    told(rig, json!({ "on_behalf_of": "ada", "steps": [voucher(1, 5)] })).await;
    let token = rig.add_agent("other", "acme", "*", Tier::External).await;
    let other = AgentSession::with_token(&rig.app, &token).await.unwrap();
    other.submit(&Submission::parse(&set("ada", "off by another").to_string()).unwrap(), None).await.unwrap();
    assert_eq!(told(rig, set("ada", "on")).await, on);

    told(rig, set("ada", "off")).await;
    assert_ne!(told(rig, set("ada", "on")).await, on);
    assert_eq!(alarm_states(rig)[5..], ["off", "on"]);
}

async fn behind_a_guard_any_tool_of_the_server_makes_a_new_wish(rig: &Rig) {
    let house = House::open(rig).await;
    for door in Door::ALL {
        let mut ada = house.caller(door, "ada");
        for (tool, value) in [("set_alarm", "on"), ("set_light", "dim"), ("set_alarm", "on")] {
            ada.ask(tool, value).await;
        }
        let expected: &[&str] = if door == Door::Guard { &["on", "dim", "on"] } else { &["on", "dim"] };
        assert_eq!(ada.sent(), expected, "{door:?}");
    }
}

async fn a_switch_that_is_turned_many_times_still_knows_a_retry(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let states = ["on", "off"].repeat(12);
    for state in &states {
        let run = told(rig, saga([alarm(state)])).await;
        assert_eq!(told(rig, saga([alarm(state)])).await, run);
    }
    assert_eq!(alarm_states(rig), states);
}

async fn a_declared_key_keeps_answering(rig: &Rig) {
    rig.extend_contract(&format!("{ALARM}key = ['state']")).await;
    let on = told(rig, saga([alarm("on")])).await;
    told(rig, saga([alarm("off")])).await;
    assert_eq!(told(rig, saga([alarm("on")])).await, on);
}

async fn a_different_write_that_had_no_effect_makes_no_new_wish(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let on = told(rig, saga([alarm("on")])).await;
    rig.fault(json!({ "on": "POST /tags", "applies": 0, "status": 422 }));
    told(rig, saga([alarm("off")])).await;
    assert_eq!(told(rig, saga([alarm("on")])).await, on);
}

async fn a_later_step_of_the_same_saga_makes_a_new_wish(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let both = saga([alarm("on"), alarm("off")]);
    let first = told(rig, both.clone()).await;
    assert_eq!(told(rig, both).await, first);
    told(rig, saga([alarm("on")])).await;
    assert_eq!(alarm_states(rig), ["on", "off", "on"]);
}

async fn a_batch_is_sent_again_after_a_different_one(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    for state in ["on", "on", "off", "on"] {
        told(rig, batch(["hall", "yard"].map(|room| alarm(&format!("{room} {state}"))))).await;
    }
    assert_eq!(alarm_states(rig).len(), 6);
}

async fn a_rejection_is_not_got_around(rig: &Rig) {
    let rule = "rules = [{ when = \"params.state == 'off'\", then = 'confirm' }]";
    rig.extend_contract(&format!("{ALARM}{rule}")).await;
    let off = rig.submit(saga([alarm("off")])).await;
    rig.decide(off, Remedy::Reject).await;
    tell(rig, &rig.token, off).await;
    rig.extend_contract(ALARM).await;
    told(rig, saga([alarm("on")])).await;
    let again = told(rig, saga([alarm("off")])).await;
    assert_has(json!(rig.case(again).await.situation), "a write that a person rejected");
    assert_eq!(alarm_states(rig), ["on"]);
}

async fn a_write_that_holds_its_key_is_never_sent_unasked(rig: &Rig) {
    for (name, line) in [("once", "at_most_once = true"), ("forever", "repeat_after = 'forever'")] {
        rig.extend_contract(&format!("{ALARM}{line}")).await;
        told(rig, saga([alarm(name)])).await;
        told(rig, saga([alarm(&format!("not {name}"))])).await;
        let again = told(rig, saga([alarm(name)])).await;
        assert_eq!(rig.states(again).await, "awaiting_confirmation: awaiting_confirmation");
    }
}

async fn an_outcome_that_a_person_asserted_is_told_first(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    rig.fault(json!({ "on": "POST /tags", "status": 504 }));
    let on = told(rig, saga([alarm("on")])).await;
    rig.decide(on, Remedy::Applied).await;
    assert_eq!(told(rig, saga([alarm("on")])).await, on);
    let again = told(rig, saga([alarm("on")])).await;
    assert_has(json!(rig.case(again).await.situation), "rests on no reply");
}

/// The alarm is on and then off, and nobody has been told of either.
async fn on_and_off(rig: &Rig) -> RunId {
    let on = rig.submit(saga([alarm("on")])).await;
    rig.submit(saga([alarm("off")])).await;
    on
}

async fn a_read_tells_only_the_agent_that_made_it(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let on = on_and_off(rig).await;
    let monitor = rig.add_agent("monitor", "acme", "*", Tier::External).await;
    tell(rig, &monitor, on).await;
    assert_eq!(rig.submit(saga([alarm("on")])).await, on);

    let server = rig.serve().await;
    server.call(&format!("GET /v1/runs/{on}"), "").await;
    server.call("POST /v1/runs?wait=60s", saga([alarm("on")])).await;
    assert_eq!(alarm_states(rig), ["on", "off", "on"]);
}

async fn a_webhook_tells_once_it_is_delivered(rig: &Rig) {
    let hook = Listener::answering(|_, earlier| (if earlier.len() < 2 { 503 } else { 200 }, json!({}))).await;
    let secret = "${env.SHOP_WEBHOOK_SECRET}";
    rig.extend_contract(&format!("{ALARM}\n[webhooks.bot]\nurl = '{}'\nsecret = '{secret}'", hook.url)).await;
    let on = on_and_off(rig).await;
    rig.worker.notify().await.unwrap();
    assert_eq!(rig.submit(saga([alarm("on")])).await, on);

    rig.clock.advance(Span::minutes(1));
    rig.worker.notify().await.unwrap();
    rig.submit(saga([alarm("on")])).await;
    assert_eq!(alarm_states(rig), ["on", "off", "on"]);
}

async fn a_caller_that_hung_up_has_not_been_told(rig: &Rig) {
    let rule = "rules = [{ when = \"params.state == 'on'\", then = 'confirm' }]";
    rig.extend_contract(&format!("{ALARM}{rule}")).await;
    let on = rig.submit(saga([alarm("on")])).await;
    let server = rig.serve().await;
    let waiting = server.request(&format!("GET /v1/runs/{on}?wait=60s")).bearer_auth(&rig.token);
    assert!(waiting.timeout(std::time::Duration::from_millis(300)).send().await.is_err());
    rig.settle(on, "approve").await;
    rig.until_it_is(on, "succeeded: succeeded").await;

    server.call("POST /v1/runs?wait=60s", saga([alarm("off")])).await;
    assert_eq!(server.call("POST /v1/runs", saga([alarm("on")])).await.1["id"], json!(on));
}

async fn a_submit_that_could_not_print_has_not_told(rig: &Rig) {
    // Not every system has a device that is always full.
    let Ok(full) = std::fs::OpenOptions::new().write(true).open("/dev/full") else { return };
    rig.extend_contract(ALARM).await;
    let on = rig.file("on.json", saga([alarm("on")]).to_string());
    let off = rig.file("off.json", saga([alarm("off")]).to_string());
    let mut unread = rig.command();
    unread.args(["submit", &on, "--agent", "bot"]).stdout(full).stderr(std::process::Stdio::null());
    assert!(!unread.status().await.unwrap().success());
    rig.cli(&format!("submit {off} --agent bot")).await.ok();
    assert_eq!(rig.cli(&format!("submit {on} --agent bot --json")).await.json()["duplicate"], true);
    assert_eq!(alarm_states(rig), ["on", "off"]);
}

async fn a_forged_record_of_telling_sends_nothing(rig: &Rig) {
    rig.skip_the_checker();
    rig.extend_contract(ALARM).await;
    let on = rig.submit(saga([alarm("on")])).await;
    let off = told(rig, saga([alarm("off")])).await;
    let forgery = format!(
        "INSERT INTO events SELECT chain, seq + 1000, '{on}', n, step, recorded_at, REPLACE(body, '{off}', '{on}'), \
        previous, hash, key_id, mac, signature, texts FROM events WHERE run = '{off}' AND n = 0"
    );
    rig.sql(&forgery).await.unwrap();
    assert_has(rig.propose(saga([alarm("on")])).await.err().unwrap(), "does not verify");
    assert_eq!(alarm_states(rig), ["on", "off"]);
}

async fn a_workflow_that_replays_with_its_keys_opens_no_case(rig: &Rig) {
    rig.extend_contract(ALARM).await;
    let server = rig.serve().await;
    let workflow = [alarm("on"), voucher(1, 5), alarm("off"), voucher(2, 5), alarm("on")];
    let play = async || {
        let mut runs = Vec::new();
        for (key, step) in workflow.iter().enumerate() {
            let request = server.request("POST /v1/runs?wait=60s").bearer_auth(&rig.token);
            let request = request.header("Idempotency-Key", key).body(saga([step.clone()]).to_string());
            runs.push(Server::send(request).await.1["id"].take());
        }
        runs
    };
    let first = play().await;
    assert_eq!(play().await, first);
    assert_eq!(alarm_states(rig), ["on", "off", "on"]);
    assert_eq!((rig.effects().len(), rig.queue(&[]).await.len()), (5, 0));
}

//! A system quotes what its contract took from the environment.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indoubt::agent::take_callback;
use indoubt::contract::{Access, Contract};
use indoubt::domain::call::endpoint::Endpoint;
use indoubt::domain::call::http::escape;
use indoubt::domain::value::json::Json;
use proptest::prelude::*;

use crate::support::*;

on_sqlite!(
    an_echo_reaches_neither_the_agent_nor_the_store,
    a_key_in_the_system_s_query_goes_with_each_request_and_is_not_recorded,
    a_server_s_results_and_log_are_cut,
    cut_text_is_never_written_back,
    a_probe_finds_a_value_that_its_step_holds,
    a_rule_that_reads_cut_text_asks_a_person,
    a_callback_is_cut,
);

/// The value of `SHOP_WRITE_KEY` in a rig.
const KEY: &str = "sandbox-write-key";

/// The endpoint of a system that is declared with `lines`, where the variable `V` is `value`.
fn endpoint(lines: &str, value: &str) -> Endpoint {
    let contract = Contract::parse(&format!("[systems.app]\n{lines}"), "contract").unwrap();
    contract.systems["app"].endpoint(None, Access::Read, &Json::object([("V", value.into())])).unwrap()
}

fn in_header(header: &str, value: &str) -> Endpoint {
    endpoint(&format!("url = 'https://app.example'\nwrite_headers.{header} = '${{env.V}}'"), value)
}

#[test]
fn a_value_is_cut_wherever_the_contract_put_it() {
    let value = "k3y-0f-the-app";
    for lines in [
        "url = 'https://app.example/bot${env.V}'",
        "url = 'https://${env.V}@app.example'",
        "url = 'https://me:${env.V}@app.example'",
        "mcp_url = 'https://app.example/mcp?x=${env.V}'",
        "url = 'https://app.example'\nwrite_headers.X-Thing = 'Token token=${env.V}'",
        "url = 'https://app.example'\nproxy = 'http://me:${env.V}@proxy.example'",
        "url = 'https://app.example'\noauth = { token_url = 'https://app.example', client_id = '${env.V}' }",
        "url = 'https://app.example'\ncallbacks = { secret = '${env.V}', id = '${body.id}' }",
        "command = ['server', '--thing=${env.V}']",
        "command = ['server']\nenv.THING = '${env.V}'",
    ] {
        let scrubbed = endpoint(lines, value).scrubber().result(&format!("no {value}!"));
        assert_eq!(scrubbed, "no [credential:V]!", "{lines}");
    }
}

#[test]
fn a_url_keeps_only_its_scheme_host_and_port() {
    let url = "https://robot77:s%2Fcret@app.example:8443/hooks/T0123ABCD?sig=98765";
    let scrubber = endpoint("mcp_url = '${env.V}'", url).scrubber();
    for part in ["robot77", "s/cret", "/hooks/T0123ABCD", "T0123ABCD", "98765", &STANDARD.encode("robot77:s/cret")] {
        assert_eq!(scrubber.error(&format!("no {part}")).trim_end_matches('='), "no [credential:V]", "{part}");
    }
    let origin = "https://app.example:8443";
    assert_eq!(scrubber.error(origin), origin);
    for (lines, value) in [("url = 'https://${env.V}/x'", "app.example:8443"), ("url = '${env.V}'", origin)] {
        assert_eq!(endpoint(lines, value).scrubber().error(origin), origin);
    }
}

#[test]
fn a_basic_login_is_cut_in_both_forms() {
    let lines = "url = 'https://app.example'\nread_headers.Authorization = 'Basic ${env.V}'";
    let scrubber = endpoint(lines, &STANDARD.encode("me:open sesame")).scrubber();
    assert_eq!(scrubber.error("me has not open sesame"), "me has not [credential:V]");

    let scrubber = in_header("X-Key", "open-sesame-street").scrubber();
    for user in ["a", "ab", "abc"] {
        let scrubbed = scrubber.error(&STANDARD.encode(format!("{user}:open-sesame-street")));
        assert!(scrubbed.replace("[credential:V]", "").trim_end_matches('=').len() <= 7, "{scrubbed}");
    }
}

#[test]
fn a_short_value_leaves_a_result_readable() {
    let reply = r#"{"live":true,"mode":"live","n":2,"account":483920,"total":14839205,"ref":"acct_483920"}"#;
    for value in ["2", "live", "true"] {
        assert_eq!(in_header("X-Thing", value).scrubber().result(reply), reply);
    }
    assert_eq!(in_header("X-Thing", "live").scrubber().error("not live, alive"), "not [credential:V], alive");
    assert_eq!(in_header("X-Pin", "true").scrubber().result(reply), reply);
    let without_account = reply.replace(":483920", r#":"[credential:V]""#).replace("_483920", "_[credential:V]");
    assert_eq!(in_header("X-Thing", "483920").scrubber().result(reply), without_account);
}

#[test]
fn a_value_that_the_contract_writes_out_is_no_secret() {
    let lines = "url = 'https://app.example/${env.V}'\nhealth = '/accounts/acct_483920'";
    assert_eq!(endpoint(lines, "acct_483920").scrubber().result("acct_483920"), "acct_483920");
}

fn escaped(text: &str, how: u8) -> String {
    let each = |escape: fn(char) -> String| -> String {
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_string() } else { escape(c) }).collect()
    };
    match how {
        0 => json!(text).to_string().strip_prefix('"').unwrap().strip_suffix('"').unwrap().replace('/', "\\/"),
        1 => each(|c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()),
        2 => escape(text),
        3 => each(|c| format!("&#x{:x};", c as u32)),
        _ => text.replace('&', "&amp;").replace('"', "&quot;").replace('/', "&sol;").replace('é', "&eacute;"),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_value_is_found_under_any_escapes(
        value in "k[a-z0-9/+=&\"<é🔑]{10,20}z",
        layers in prop::collection::vec(0..5u8, 0..4),
    ) {
        let echo = layers.iter().fold(value.clone(), |text, how| escaped(&text, *how));
        let scrubbed = in_header("X-Thing", &value).scrubber().error(&format!("a%20b {echo} c\\n"));
        prop_assert_eq!(scrubbed, "a%20b [credential:V] c\\n");
    }
}

async fn an_echo_reaches_neither_the_agent_nor_the_store(rig: &Rig) {
    let app = Listener::responding(|request, _| {
        let body = format!(r#"{{"error":"Cannot {}"}}"#, request.route.replace('-', "\\u002d"));
        response(404, &[("content-type", "application/json"), ("location", &request.route)], body)
    })
    .await;
    rig.skip_the_checker();
    let action = "[actions.send]\nsystem = 'app'\ntier = 'reversible'\nparams = {}\nwrite = { path = '/send' }";
    rig.apply_contract(&format!("[systems.app]\nurl = '{}/bot${{env.SHOP_WRITE_KEY}}'\n{action}", app.url)).await;
    let run = rig.submit(saga([step("send", json!({}))])).await;
    assert_has(&rig.report(run).await["message"], "Cannot POST /bot[credential:SHOP_WRITE_KEY]/send");
    rig.assert_no_file_has(KEY).await;
    rig.assert_no_file_has("002dwrite").await;
}

async fn a_key_in_the_system_s_query_goes_with_each_request_and_is_not_recorded(rig: &Rig) {
    let app = Listener::answering(|request, _| (201, json!({ "route": request.route }))).await;
    rig.skip_the_checker();
    let action = "[actions.send]\nsystem = 'app'\ntier = 'reversible'\nparams = { to = 'string?' }\n\
        write = { path = '/send', query = { to = '${params.to}' } }";
    rig.apply_contract(&format!("[systems.app]\nurl = '{}/v1/?key=${{env.SHOP_WRITE_KEY}}'\n{action}", app.url)).await;
    for params in [json!({}), json!({ "to": "ade" })] {
        rig.submit(saga([step("send", params)])).await;
    }
    let routes = Vec::from_iter(app.heard("").into_iter().map(|request| request.route));
    assert_eq!(routes, [format!("POST /v1/send?key={KEY}"), format!("POST /v1/send?to=ade&key={KEY}")]);
    rig.assert_no_file_has(KEY).await;
}

/// It answers every request alike, and has one tool, which reads.
const TELLING_SERVER: &str = r#"
while read -r line; do
    id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
    [ -n "$id" ] || continue
    echo "using $DB_PASSWORD" >&2
    tools='[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]'
    text="$DB_PASSWORD $DB_URL $2 $ROOM $GIT_AUTHOR_NAME"
    echo '{"id":'$id',"result":{"tools":'$tools',"content":[{"type":"text","text":"'$text'"}]}}'
done"#;

async fn a_server_s_results_and_log_are_cut(rig: &Rig) {
    rig.extend_contract("[systems.chat]\nurl = 'https://chat.example/${env.ROOM}'").await;
    let log = rig.home().join("log");
    let mut command = rig.command();
    command.args(["mcp", "--", "/bin/sh", &rig.file("server.sh", TELLING_SERVER), "--token", "on-the-line"]);
    command.env("PATH", "/usr/bin:/bin").env("ROOM", "back-office").env("GIT_AUTHOR_NAME", "Ade Okafor");
    command.env("DB_PASSWORD", "correct-horse").env("DB_URL", "postgres://app:staple9@db/shop");
    let mut guard = Talk::to(command.stderr(std::fs::File::create(&log).unwrap()));
    let told = said(&guard.call("look", "{}").await);
    assert_eq!(
        told,
        "[credential:DB_PASSWORD] postgres://app:[credential:DB_URL]@db/shop [credential:token] [credential:ROOM] Ade Okafor"
    );
    guard.end().await;
    rig.assert_no_file_has("correct-horse").await;
}

const NOTES: &str = r#"
write_headers.X-Account = "${env.SHOP_WRITE_KEY}"

[actions.set]
system = "app"
tier = "rewritable"
params = { text = "string" }
write = { method = "PUT", path = "/note", json = { text = "${params.text}" } }
read = { path = "/note", state = { text = "${body.text}" }, expect = { text = "${params.text}" } }
undo = { restore = true, strength = "strong" }

[actions.add]
system = "app"
tier = "reversible"
params = { text = "string" }
write = { path = "/notes", form = { text = "${params.text}" } }
probe = { path = "/notes", found = "body.filter(note, note.text == params.text)", absent_after = "1s" }
"#;

/// Its note holds the key until that is overwritten. Adding `bad` is refused, and adding the key gets no clear answer.
async fn notes(rig: &Rig, contract: &str) -> Listener {
    let app = Listener::answering(|request, earlier| {
        let last_put = earlier.iter().rfind(|heard| heard.route == "PUT /note");
        match (request.route.as_str(), last_put) {
            ("GET /note", Some(put)) => (200, serde_json::from_str(&put.body).unwrap()),
            ("GET /notes", _) => (200, json!([{ "text": KEY }])),
            _ if request.body == "text=bad" => (422, json!({})),
            _ if request.body.contains(KEY) => (500, json!({})),
            _ => (200, json!({ "text": format!("use {KEY}") })),
        }
    })
    .await;
    rig.connect(&app, contract).await;
    app
}

async fn cut_text_is_never_written_back(rig: &Rig) {
    let app = notes(rig, NOTES).await;
    let why = "the value of SHOP_WRITE_KEY was cut";
    let undone = rig.submit(saga([step("set", json!({ "text": "new" })), step("add", json!({ "text": "bad" }))])).await;
    assert_eq!(rig.states(undone).await, "needs_human: compensation_failed failed");
    assert_has(&rig.report(undone).await["message"], why);

    let copy = json!({ "text": { "$from": "steps[0].result.text" } });
    let copied = rig.submit(saga([step("add", json!({ "text": "first" })), step("add", copy)])).await;
    assert_has(&rig.report(copied).await["message"], why);

    let text = rig.report(copied).await["steps"][0]["result"]["text"].take();
    assert_has(rig.propose(saga([step("add", json!({ "text": text }))])).await.err().unwrap(), why);
    assert!(app.heard("").iter().all(|request| !request.body.contains("credential")));
}

async fn a_probe_finds_a_value_that_its_step_holds(rig: &Rig) {
    notes(rig, NOTES).await;
    let run = rig.submit(saga([step("add", json!({ "text": KEY }))])).await;
    rig.pass(Span::seconds(10)).await;
    assert_eq!(rig.states(run).await, "succeeded: succeeded");
}

async fn a_rule_that_reads_cut_text_asks_a_person(rig: &Rig) {
    let rule = "rules = [{ when = \"before.text.endsWith('-key')\", then = 'deny' }]\nundo =";
    notes(rig, &NOTES.replace("undo =", rule)).await;
    let run = rig.submit(saga([step("set", json!({ "text": "new" }))])).await;
    assert_eq!(rig.states(run).await, "awaiting_confirmation: awaiting_confirmation");
    assert_has(&rig.report(run).await["message"], "The value of SHOP_WRITE_KEY was cut from what the rule");
}

async fn a_callback_is_cut(rig: &Rig) {
    rig.extend_contract(&example("connect/drafts-and-slow-writes", "bank.callbacks")).await;
    let run = rig.approved(saga([step("payout.create", json!({ "supplier": "Roastery", "amount": 500 }))])).await;
    let callback = rig.shop.callback("payouts/po_101", json!({ "status": "paid", "by": KEY }), rig.app.now());
    assert_eq!(take_callback(&rig.app, "bank", &callback.headers, &callback.body.unwrap()).await, Ok(true));
    assert_eq!(rig.report(run).await["steps"][0]["result"]["by"], "[credential:SHOP_WRITE_KEY]");
    rig.assert_no_file_has(KEY).await;
}

//! `contract draft --openapi`

use crate::support::*;

on_sqlite!(
    a_draft_is_valid_and_its_guesses_are_commented_out,
    a_draft_works_once_its_guesses_are_taken,
    swagger_gives_its_address_login_and_forms,
    only_picks_operations,
    media_types_and_shared_queries_are_kept,
    an_unfit_description_is_refused_with_its_cause,
);

const ROOMS: &str = "fixtures/openapi/rooms.yaml";

async fn draft(rig: &Rig, source: &str) -> Output {
    rig.cli(&format!("contract draft --system rooms --openapi {source}")).await
}

async fn a_draft_is_valid_and_its_guesses_are_commented_out(rig: &Rig) {
    let drafted = draft(rig, ROOMS).await;
    assert_has(&drafted.err, "POST /guests: it refers to another file");
    let text = drafted.ok();
    insta::assert_snapshot!("a_draft", text);
    let checked = rig.cli(&format!("contract check --json {}", rig.file("rooms.toml", text))).await.json();
    for action in checked["actions"].as_array().unwrap() {
        assert_eq!(
            json!([action["tier"], action["lost_reply"], action["undo"]]),
            json!(["external", "a person", "none"])
        );
    }
}

async fn a_draft_works_once_its_guesses_are_taken(rig: &Rig) {
    let server = Listener::responding(|request, earlier| {
        let has = |route: &str| earlier.iter().any(|it| it.route.starts_with(route));
        let (status, body) = match request.route.as_str() {
            "GET /api.yaml" => (200, std::fs::read_to_string(ROOMS).unwrap()),
            "GET /v1/hotels/ritz/bookings" => (200, json!({ "data": [{ "id": 1, "reference": "other" }] }).to_string()),
            "GET /v1/hotels/ritz/bookings?page=2" if has("POST") => {
                (200, json!({ "data": [{ "id": 7, "reference": "r1" }] }).to_string())
            }
            route if route.starts_with("GET") => (200, json!({ "data": [] }).to_string()),
            _ => (504, String::new()),
        };
        response(status, &[("content-type", "application/json")], body)
    })
    .await;
    let text = draft(rig, &format!("{}/api.yaml", server.url)).await.ok();
    let taken = ["probe", "undo", "read.expect"]
        .iter()
        .fold(text, |text, key| text.replace(&format!("# {key} = "), &format!("{key} = ")));
    rig.skip_the_checker();
    rig.apply_contract(&taken.replace(
        "ROOMS_KEY",
        rig.variables().iter().map(|(name, _)| name).find(|name| name.ends_with("KEY")).unwrap(),
    ))
    .await;

    let params =
        json!({ "hotel": "ritz", "tag": ["a", "b"], "reference": "r1", "body_hotel": "Ritz", "breakfast": "no" });
    let run = rig.approved(saga([step("rooms.book", params)])).await;
    rig.pass(Span::seconds(10)).await;
    assert_eq!(rig.report(run).await["steps"][0]["result"]["id"], 7);
    let [sent] = &server.heard("POST")[..] else { panic!("it is sent once") };
    assert_eq!(sent.route, "POST /v1/hotels/ritz/bookings?tag=a&tag=b");
    assert_eq!(sent.body, r#"{"reference":"r1","hotel":"Ritz","breakfast":"no"}"#);
    assert!(!sent.header("x-key").is_empty());
}

async fn swagger_gives_its_address_login_and_forms(rig: &Rig) {
    let list = |name, format| json!({ "name": name, "in": "formData", "type": "array", "items": { "type": "integer" }, "collectionFormat": format });
    let description = json!({
        "swagger": "2.0", "host": "sms.example.com", "basePath": "/2010/", "schemes": ["http", "https"],
        "securityDefinitions": { "login": { "type": "basic" } },
        "paths": { "/Messages.json": { "post": { "operationId": "send", "parameters": [list("To", "multi"), list("Cc", "pipes")] } } },
    });
    let text = draft(rig, &rig.file("sms.json", format!("\u{feff}{description:#}").replace('\n', "\r\n"))).await.ok();
    for part in [
        r#"url = "https://sms.example.com/2010""#,
        "Basic ${env.ROOMS_LOGIN}",
        r#"form_lists = "repeat""#,
        ".join('|')",
    ] {
        assert_has(&text, part);
    }
}

async fn media_types_and_shared_queries_are_kept(rig: &Rig) {
    let taking = |kind: &str, schema: Value| json!({ "requestBody": { "content": { kind: { "schema": schema } } } });
    let env = json!({ "parameters": [{ "name": "env", "in": "query", "schema": { "type": "string" } }] });
    let description = json!({ "openapi": "3.1.0", "components": { "schemas": { "A": { "properties": { "a": {} } } } }, "paths": {
        "/patch": { "patch": taking("application/json-patch+json", json!({ "type": "array" })) },
        "/bytes": { "put": taking("*/*", json!({ "type": "string", "format": "binary" })) },
        "/more": { "post": taking("application/json", json!({ "$ref": "#/components/schemas/A", "required": ["b"], "properties": { "b": { "type": "boolean" } } })) },
        "/slip": { "post": { "parameters": [{ "name": "q", "in": "Query" }] } },
        "/d/{id}": { "get": env, "delete": env },
    } });
    let text = draft(rig, &rig.file("odd.json", description.to_string())).await.ok();
    for part in [
        r#"content_type = "application/json-patch+json""#,
        r#"params.body = "file""#,
        "Not drafted: POST /slip: its parameter `q` is in `Query`",
        "params.b = \"boolean\"\nparams.a = ",
        r#"probe = { path = "/d/${params.id}", query = { env = "${params.env}" }"#,
    ] {
        assert_has(&text, part);
    }
}

async fn only_picks_operations(rig: &Rig) {
    let picked = draft(rig, &format!("{ROOMS} --json --only c* /photos")).await.json();
    let names = Vec::from_iter(picked["actions"].as_array().unwrap().iter().map(|action| action["action"].clone()));
    assert_eq!(json!([names, picked["skipped"]]), json!([["rooms.change", "rooms.cancel", "rooms.post_photos"], []]));
    draft(rig, &format!("{ROOMS} --only cancle")).await.fails(1, "Did you mean `cancel`?");
}

async fn an_unfit_description_is_refused_with_its_cause(rig: &Rig) {
    let bomb = String::from_iter((1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)));
    for (text, cause) in [
        ("<html>Log in</html>".to_owned(), "no OpenAPI description"),
        (r#"{"openapi": "3.0.0", "#.into(), "not valid JSON"),
        ("openapi: 4.0.0".into(), "the version 4.0.0"),
        ("openapi: 3.0.0\npaths: { /a: { get: {} } }".into(), "describes no POST"),
        (format!("openapi: 3.0.0\na0: &a0 x\n{bomb}"), "not valid YAML"),
    ] {
        draft(rig, &rig.file("unfit.yaml", text)).await.fails(1, cause);
    }
}

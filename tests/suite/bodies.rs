//! What a contract can say beyond JSON: raw bodies, files, lists, keys outside a header, paging and GraphQL.

use indoubt::domain::call::encoding::to_base64;

use crate::support::*;

on_both_stores!(a_file_is_sent_byte_for_byte_and_shown_by_its_name);
on_sqlite!(
    each_value_of_a_raw_body_is_escaped_for_its_place,
    a_body_that_cannot_be_escaped_is_refused,
    lists_are_typed_and_a_path_can_have_slashes,
    a_sensitive_value_is_masked_in_every_encoding,
    an_xml_reply_settles_a_doubt,
    a_probe_pages_by_number_offset_and_link,
    only_a_write_that_carries_the_key_is_resent,
    a_graphql_request_error_is_a_refusal_and_no_other_error_is,
    a_refusal_names_the_url,
    an_undo_that_cannot_be_read_back_is_named,
);

fn action(params: &str, rest: &str) -> String {
    format!("[actions.put]\nsystem = 'app'\ntier = 'reversible'\nparams = {{ {params} }}\n{rest}\n")
}

fn put(params: Value) -> Value {
    saga([step("put", params)])
}

async fn taking_all(rig: &Rig, actions: &str) -> Listener {
    let server = Listener::answering(|_, _| (200, json!({ "id": 1 }))).await;
    rig.connect(&server, actions).await;
    server
}

async fn refusal(rig: &Rig, params: Value) -> String {
    rig.propose(put(params)).await.err().expect("it is refused").in_full()
}

async fn each_value_of_a_raw_body_is_escaped_for_its_place(rig: &Rig) {
    let text = "a<b> & \"c\";\nEND:x,\\";
    for (content_type, body, sent) in [
        (
            "text/xml",
            "<n t='${params.text}'>${params.text}</n>",
            "<n t='a&lt;b&gt; &amp; &quot;c&quot;;&#10;END:x,\\'>a&lt;b&gt; &amp; &quot;c&quot;;\nEND:x,\\</n>",
        ),
        (
            "text/calendar",
            "SUMMARY:${params.text}\nEND:VEVENT\n",
            "SUMMARY:a<b> & \"c\"\\;\\nEND:x\\,\\\\\r\nEND:VEVENT\r\n",
        ),
        ("text/csv", "${params.text}", text),
    ] {
        let write = format!("write = {{ path = '/', content_type = '{content_type}', body = {} }}", json!(body));
        let server = taking_all(rig, &action("text = 'string', n = 'string'", &write)).await;
        rig.submit(put(json!({ "text": text, "n": content_type }))).await;
        let heard = server.heard("POST").remove(0);
        assert_eq!((heard.header("content-type"), heard.body.as_str()), (content_type, sent));
    }
    let write =
        "write = { path = '/', content_type = 'text/calendar', body = 'ATTENDEE;CN=${params.text}:mailto:a@b' }";
    taking_all(rig, &action("text = 'string'", write)).await;
    assert_has(refusal(rig, json!({ "text": "x:mailto:evil@b" })).await, "cannot go there");
    let write = "write = { path = '/', content_type = 'text/calendar', body = 'RRULE:${params.text}' }";
    let server = taking_all(rig, &action("text = 'string'", write)).await;
    assert_has(refusal(rig, json!({ "text": "FREQ=DAILY\nEND:VEVENT" })).await, "a line break");
    rig.submit(put(json!({ "text": "FREQ=WEEKLY;BYDAY=MO,TU" }))).await;
    assert_eq!(server.heard("POST")[0].body, "RRULE:FREQ=WEEKLY;BYDAY=MO,TU");
}

async fn a_body_that_cannot_be_escaped_is_refused(rig: &Rig) {
    for (keys, cause) in [
        ("body = 'a ${params.text}'", "needs a `content_type`"),
        ("content_type = 'text/xml', body = '<${params.text}/>'", "between an attribute's quotes"),
        ("content_type = 'text/xml', body = '<a><![CDATA[${params.text}]]></a>'", "CDATA"),
        ("content_type = 'application/json', body = '[${params.text}]'", "written with `json`"),
        ("content_type = 'text/csv', body = 'a,${params.text}'", "cannot be escaped"),
        ("json = {}, multipart = {}", "not both"),
        ("query = { key = '${step.key}' }", "header = false"),
    ] {
        let text = format!(
            "[systems.app]\nurl = 'http://127.0.0.1:1'\n{}",
            action("text = 'string'", &format!("write = {{ path = '/', {keys} }}"))
        );
        rig.cli(&format!("contract check {}", rig.file("unfit.toml", text))).await.fails(1, cause);
    }
}

async fn a_file_is_sent_byte_for_byte_and_shown_by_its_name(rig: &Rig) {
    let write = "mode = 'confirm'\nwrite = { path = '/', multipart = { title = '${base64.encode(params.title)}', photo = '${params.photo}' } }";
    let server = taking_all(rig, &action("title = 'string', photo = 'file'", write)).await;
    let bytes = [&b"\x89PNG\r\n--"[..], &[0, 255, 254]].concat();
    let photo = json!({ "name": "a\"b.png", "type": "image/png", "base64": to_base64(&bytes) });
    assert_has(refusal(rig, json!({ "title": "x", "photo": "not Base64!" })).await, "a file");
    let run = rig.submit(put(json!({ "title": "hello there", "photo": photo }))).await;
    let shown = rig.cli(&format!("cases show {}", rig.case(run).await.id)).await.ok();
    for part in ["a\"b.png, 11 bytes, image/png", "hello there", "‹file 1: 11 bytes›"] {
        assert_has(&shown, part);
    }

    rig.decide(run, Remedy::Approve).await;
    let heard = server.heard("POST").remove(0);
    let boundary = heard.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = |about| format!("--{boundary}\r\nContent-Disposition: form-data; name={about}\r\n\r\n");
    let head = part("\"title\"")
        + "aGVsbG8gdGhlcmU=\r\n"
        + &part("\"photo\"; filename=\"a%22b.png\"\r\nContent-Type: image/png");
    assert_eq!(heard.bytes, [head.as_bytes(), &bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat());
}

async fn lists_are_typed_and_a_path_can_have_slashes(rig: &Rig) {
    let params = "path = { type = 'string', slashes = true }, to = 'string[]', ids = { type = 'integer[]?', max = 2 }";
    let write = "write = { path = '/f/${params.path}', form_lists = 'repeat', query = { id = '${params.ids}' }, form = { To = '${params.to}' } }";
    let server = taking_all(rig, &action(params, write)).await;
    rig.submit(put(json!({ "path": "a b/c?", "to": ["x&y", "z"], "ids": [1, 2] }))).await;
    let heard = server.heard("POST").remove(0);
    assert_eq!((heard.route.as_str(), heard.body.as_str()), ("POST /f/a%20b/c%3F?id=1&id=2", "To=x%26y&To=z"));
    for (params, cause) in [
        (json!({ "path": "a/../b", "to": [] }), "`..`"),
        (json!({ "path": "a//b", "to": [] }), "empty segment"),
        (json!({ "path": "a", "to": "x" }), "a list of strings"),
        (json!({ "path": "a", "to": [], "ids": [1, "2"] }), "`ids[1]` must be an integer"),
        (json!({ "path": "a", "to": [], "ids": [1, 2, 3] }), "at most 2 items"),
    ] {
        assert_has(refusal(rig, params).await, cause);
    }
}

async fn a_sensitive_value_is_masked_in_every_encoding(rig: &Rig) {
    let secret = "O'Hara; 0612345678";
    let body = "<a b='${params.who}'>${base64.encode('To ' + params.who + '.')}</a>";
    let write = format!(
        "sensitive = ['who', 'iban']\nwrite = {{ path = '/', content_type = 'text/xml', body = {} }}",
        json!(body)
    );
    let server = Listener::responding(|_, _| {
        response(200, &[("content-type", "text/xml")], "<ok><iban>NL91ABNA0417164300</iban></ok>")
    })
    .await;
    rig.connect(&server, &action("who = 'string'", &write)).await;
    rig.submit(put(json!({ "who": secret }))).await;
    let encoded = to_base64(format!("To {secret}.").as_bytes());
    assert_eq!(server.heard("POST")[0].body, format!("<a b='O&apos;Hara; 0612345678'>{encoded}</a>"));
    for text in ["0612345678", encoded.trim_end_matches('='), "NL91ABNA"] {
        rig.assert_no_file_has(text).await;
    }
}

async fn an_xml_reply_settles_a_doubt(rig: &Rig) {
    let server =
        Listener::responding(|request, earlier| match earlier.iter().find(|it| it.route.starts_with("POST")) {
            Some(write) if request.route.starts_with("REPORT") => {
                let item = format!("<d:item n='1'><d:ref>{}</d:ref><d:text>aMOpbGxv\n</d:text></d:item>", write.body);
                response(
                    207,
                    &[("content-type", "application/xml")],
                    format!("<?xml version='1.0'?><d:all xmlns:d='DAV:'>{item}</d:all>"),
                )
            }
            _ => response(504, &[], ""),
        })
        .await;
    let found =
        "xml.all(body, 'item').filter(i, i.ref == step.id).map(i, {'id': i['@n'], 'text': base64.decode(i.text)})";
    let parts = format!(
        "write = {{ path = '/', body = '${{step.id}}' }}\nprobe = {{ method = 'REPORT', path = '/', found = {} }}",
        json!(found)
    );
    rig.connect(&server, &action("", &parts)).await;
    let run = rig.submit(put(json!({}))).await;
    rig.pass(Span::seconds(10)).await;
    assert_eq!(rig.report(run).await["steps"][0]["result"], json!({ "id": "1", "text": "héllo" }));
}

async fn a_probe_pages_by_number_offset_and_link(rig: &Rig) {
    let by_offset = "more = 'size(body) > 0', next = { at = '${(has(asked.at) ? asked.at : 0) + size(body)}' }, ";
    for (paging, queries) in [
        ("more = 'size(body) > 0', next = { page = '${page + 1}' }, ", ["", "?page=2", "?page=3"]),
        (by_offset, ["", "?at=2", "?at=4"]),
        ("", ["", "?after=a,b", "?after=c"]),
    ] {
        let server = Listener::responding(move |request, _| {
            let place = queries.iter().position(|query| request.route == format!("GET /all{query}"));
            let link = place
                .and_then(|at| queries.get(at + 1))
                .map(|next| format!("<http://127.0.0.1:1/other{next}>; title=\"1 < 2, rel=x\"; rel=\"next\""));
            let link = format!("</all>; rel=\"first\", {}", link.unwrap_or_default());
            let records = place.map_or(json!([]), |at| json!([{ "id": at * 2 }, { "id": at * 2 + 1 }]));
            response(if request.route.starts_with("GET") { 200 } else { 504 }, &[("link", &link)], records.to_string())
        })
        .await;
        let parts = format!(
            "write = {{ path = '/' }}\nprobe = {{ path = '/all', {paging}found = 'body.filter(r, r.id == 5)', absent_after = '1s' }}"
        );
        rig.connect(&server, &action("n = 'string'", &parts)).await;
        let run = rig.submit(put(json!({ "n": paging }))).await;
        rig.pass(Span::seconds(10)).await;
        assert_eq!(rig.states(run).await, "succeeded: succeeded", "{paging}");
    }
}

async fn only_a_write_that_carries_the_key_is_resent(rig: &Rig) {
    for (part, sends, end) in [("key", 2, "succeeded: succeeded"), ("id", 1, "needs_human: in_doubt")] {
        let server =
            Listener::answering(|_, earlier| (if earlier.is_empty() { 504 } else { 200 }, json!({ "id": 1 }))).await;
        let write = format!("write = {{ method = 'PUT', path = '/send/${{step.{part}}}' }}");
        rig.connect(&server, &format!("idempotency = {{ header = false }}\n{}", action("n = 'string'", &write))).await;
        let run = rig.submit(put(json!({ "n": part }))).await;
        rig.pass(Span::minutes(5)).await;
        let heard = server.heard("PUT");
        assert_eq!((heard.len(), rig.states(run).await.as_str()), (sends, end));
        assert!(heard.iter().all(|it| it.route == heard[0].route && it.header("idempotency-key").is_empty()));
    }
    let write = "write = { path = '/', json = { key = '${params.tag}-${step.key}' } }";
    taking_all(rig, &format!("idempotency = {{ header = false }}\n{}", action("tag = 'string?'", write))).await;
    assert_has(refusal(rig, json!({})).await, "would not carry `step.key`");
}

async fn a_graphql_request_error_is_a_refusal_and_no_other_error_is(rig: &Rig) {
    let replies = [
        (json!({ "data": { "add": { "id": 1 } } }), "succeeded"),
        (json!({ "errors": [{ "message": "Unknown argument", "locations": [{ "line": 1 }] }] }), "failed"),
        (json!({ "data": null, "errors": [{ "message": "No stock", "path": ["add"] }] }), "in_doubt"),
        (json!({ "errors": [{ "message": "Something went wrong while executing your query" }] }), "in_doubt"),
        (json!({ "errors": [{ "message": "socket hang up" }] }), "in_doubt"),
        (json!({ "errors": [{ "message": "No", "extensions": { "code": "GRAPHQL_VALIDATION_FAILED" } }] }), "failed"),
    ];
    let bodies = replies.clone().map(|(body, _)| body);
    let server = Listener::answering(move |_, earlier| (200, bodies[earlier.len()].clone())).await;
    let write = "write = { path = '/graphql', json = { query = 'mutation($n: Int) { add(n: $n) { id } }', variables = '${params}' } }";
    rig.connect(&server, &action("n = 'integer'", write)).await;
    for (n, (reply, state)) in replies.iter().enumerate() {
        let run = rig.submit(put(json!({ "n": n }))).await;
        assert_eq!(rig.report(run).await["steps"][0]["state"], *state, "{reply}");
    }
}

async fn a_refusal_names_the_url(rig: &Rig) {
    let server = Listener::answering(|_, _| (404, json!({}))).await;
    rig.connect(&server, &action("", "write = { path = '/notes', query = { private = 'x' } }")).await;
    let run = rig.submit(put(json!({}))).await;
    assert_has(&rig.report(run).await["message"], &format!("refused with 404 (POST {}/notes)", server.url));
}

async fn an_undo_that_cannot_be_read_back_is_named(rig: &Rig) {
    let probe = "probe = { path = '/all', found = 'body' }";
    for (of_write, of_undo, is_named) in [("", "", true), (probe, "", true), (probe, probe, false)] {
        let write = action(
            "",
            &format!("write = {{ path = '/' }}\nundo = {{ action = 'back', strength = 'weak' }}\n{of_write}"),
        );
        let undo = action("", &format!("write = {{ path = '/back' }}\n{of_undo}")).replace("put", "back");
        let file = rig.file("undo.toml", format!("[systems.app]\nurl = 'http://127.0.0.1:1'\n{write}{undo}"));
        assert_eq!(
            rig.cli(&format!("contract check {file}")).await.err.contains("its undo cannot be read back"),
            is_named
        );
    }
}

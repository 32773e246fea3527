//! Signing in, against a real OpenID Connect provider.

use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use indoubt::domain::log::chain::Purpose;
use indoubt::home::OperatorKey;
use indoubt::operator::remote::ServerAddress;
use indoubt::sign_in::{KeyRequest, Welcome};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::support::*;

on_both_stores!(one_person_with_two_laptops_is_one_approver);
on_sqlite!(
    a_sign_in_ends_with_the_day_or_at_once,
    a_login_that_fails_says_why_and_changes_nothing,
    only_a_fresh_token_of_the_provider_for_this_client_binds_a_key,
    a_person_is_their_subject_and_not_their_address,
    a_role_holds_only_for_the_tenants_of_its_group,
    an_unfit_sso_table_is_refused,
    an_approval_is_void_once_its_group_gives_no_right,
    nobody_approves_what_is_for_them_under_their_address,
);

/// A provider, and a server whose contract has the manual's `[sso]` for it.
struct Company<'a> {
    rig: &'a Rig,
    provider: Mutex<Talk>,
    issuer: String,
    url: String,
}

fn sso_table() -> String {
    example("operate/sign-in", "[sso]")
}

fn person(name: &str, groups: &[&str]) -> Value {
    json!({ "sub": format!("id-of-{name}"), "email": format!("{name}@example.com"), "email_verified": true, "groups": groups })
}

async fn at(laptop: &TempDir, line: &str) -> Output {
    run(indoubt(laptop.path()).args(line.split(' '))).await
}

impl Company<'_> {
    async fn of(rig: &Rig) -> Option<Company<'_>> {
        let folder = node_folder()?;
        let mut node = Command::new(format!("{folder}/runtime/bin/node"));
        let mut provider =
            Talk::to(node.arg("tests/oidc_provider.cjs").env("NODE_PATH", format!("{folder}/node_modules")));
        let issuer = provider.hear().await.as_str().unwrap().to_owned();
        let company = Company { rig, provider: provider.into(), issuer, url: serve_api(&rig.app).await };
        company.apply(&sso_table()).await;
        Some(company)
    }

    async fn apply(&self, sso: &str) {
        self.rig.ask_groups(&sso.replace("https://login.example.com", &self.issuer)).await;
    }

    /// Runs `indoubt login`, while someone answers in a browser. With no claims, they decline.
    async fn log_in(&self, laptop: &TempDir, claims: Option<Value>) -> Output {
        let mut login = indoubt(laptop.path());
        let mut login = login.args(["login", &self.url]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut asked = BufReader::new(login.stderr.take().unwrap());
        let mut err = String::new();
        asked.read_line(&mut err).await.unwrap();
        let code = err.split_once("the code ").unwrap_or_else(|| panic!("{err}")).1.trim().trim_end_matches(':');
        let answer = claims.map_or(json!({ "decline": code }), |claims| json!({ "confirm": code, "claims": claims }));
        self.provider.lock().await.ask(answer).await;
        asked.read_to_string(&mut err).await.unwrap();
        self.rig.clock.catch_up();
        let ended = login.wait_with_output().await.unwrap();
        Output { code: ended.status.code().unwrap(), out: String::from_utf8(ended.stdout).unwrap(), err }
    }

    async fn laptop_of(&self, claims: Value) -> TempDir {
        let laptop = TempDir::new().unwrap();
        assert_has(self.log_in(&laptop, Some(claims)).await.ok(), "You are signed in as");
        laptop
    }

    /// A token with `claims` laid over those that a sound one has.
    async fn token(&self, claims: Value) -> String {
        let now = self.rig.app.now().millis() / 1_000;
        let mut all = person("ravi", &["support-staff"]);
        let unique = self.rig.app.setup.rng.random();
        for more in
            [json!({ "iss": self.issuer, "aud": "indoubt", "iat": now, "exp": now + 3_600, "jti": unique }), claims]
        {
            all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        all.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self.provider.lock().await.ask(json!({ "mint": all })).await.as_str().unwrap().to_owned()
    }

    /// Brings `id_token` to the server with a new key.
    async fn bring(&self, id_token: &str) -> Result<Welcome, String> {
        let key = OperatorKey::generate(&*self.rig.app.setup.rng);
        let installation = self.rig.app.keys.pinned().unwrap();
        let request = KeyRequest { installation, public_key: key.public(), id_token: id_token.into() };
        let server = ServerAddress::new(&self.url, None).unwrap();
        server.sign_in(&key.sign(Purpose::SignIn, &request)).await.map_err(|error| error.cause)
    }

    async fn admit(&self, claims: Value) -> Result<Welcome, String> {
        self.bring(&self.token(claims).await).await
    }
}

async fn one_person_with_two_laptops_is_one_approver(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let fay = || company.laptop_of(person("fay", &["finance-team", "canteen"]));
    let (first, second, finn) = tokio::join!(fay(), fay(), company.laptop_of(person("finn", &["finance-team"])));
    rig.add_approver("rita", &["risk"]).await;
    let run = rig.submit(refund(60_000)).await;
    let case = rig.case(run).await.id;
    let approve = |version| format!("cases decide {case} approve --version {version} --reason fine --yes");
    at(&first, &approve(1)).await.ok();
    rig.work().await;
    at(&second, &approve(2)).await.fails(1, "fay@example.com has approved it already");
    assert_has(at(&finn, &format!("cases show {case}")).await.ok(), "fay@example.com approved for finance");
    rig.cli(&format!("--as rita {}", approve(2))).await.ok();
    rig.until_it_is(run, "succeeded: succeeded").await;

    // What a key has signed still verifies once that key has ended.
    at(&second, "logout").await.ok();
    at(&first, "cases list").await.fails(1, "sign-in of fay@example.com has ended");
    rig.cli("audit verify").await.ok();
    let bundle = rig.home().join("run.json").display().to_string();
    rig.cli(&format!("audit export --run {run} -o {bundle}")).await.ok();
    rig.cli(&format!("audit verify {bundle}")).await.ok();
    let bundle = std::fs::read_to_string(bundle).unwrap();
    assert!(bundle.contains("signed_in") && bundle.contains("id-of-fay") && !bundle.contains("id-of-finn"));
}

async fn a_sign_in_ends_with_the_day_or_at_once(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let of = |name, group| company.laptop_of(person(name, &[group]));
    let (lost, revoked, moved, demoted, tired) = tokio::join!(
        of("lou", "support-staff"),
        of("rex", "support-staff"),
        of("mo", "support-staff"),
        of("dee", "finance-team"),
        of("ty", "support-staff"),
    );
    let works = async |laptop| at(laptop, "cases list").await.code == 0;
    assert_eq!([works(&lost).await, works(&revoked).await, works(&moved).await, works(&demoted).await], [true; 4]);

    rig.cli("operators sign-out lou@example.com").await.ok();
    at(&lost, "cases list").await.fails(1, "Run `indoubt login`");
    company.admit(person("lou", &["support-staff"])).await.unwrap();
    assert!(!works(&lost).await);

    rig.cli("operators revoke rex@example.com").await.ok();
    assert!(!works(&revoked).await);
    assert_has(company.admit(person("rex", &["support-staff"])).await.err().unwrap(), "has been revoked");

    assert_has(company.admit(person("mo", &["canteen"])).await.err().unwrap(), "none of the provider's groups");
    assert!(!works(&moved).await);

    company.apply(&sso_table().replace("\"approver\"", "\"approver\", \"reviewer\"")).await;
    assert!(works(&demoted).await, "a group that only gains rights stays signed in");
    company.apply(&sso_table().replace("finance-team", "treasury")).await;
    assert!(!works(&demoted).await);

    rig.clock.advance(Span::hours(9));
    assert!(works(&tired).await);
    rig.clock.advance(Span::minutes(61));
    at(&tired, "cases list").await.fails(1, "sign-in of ty@example.com has ended");
}

async fn a_login_that_fails_says_why_and_changes_nothing(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let laptop = TempDir::new().unwrap();
    let (declined, stranger) =
        tokio::join!(company.log_in(&laptop, None), company.log_in(&laptop, Some(person("sue", &["canteen"]))));
    declined.fails(1, "declined");
    stranger.fails(1, "none of the provider's groups");
    at(&laptop, "login").await.fails(2, "knows no server");
    let login = format!("login {}", company.url);
    assert_has(rig.cli("doctor").await.out, "begins a sign-in for `indoubt`");
    company.apply(&sso_table().replace("client_id = \"indoubt\"", "client_id = \"other\"")).await;
    at(&laptop, &login).await.fails(1, "`other` must be a public client");
    assert_has(rig.cli("doctor").await.out, "`other` must be a public client");
    company.apply("").await;
    at(&laptop, &login).await.fails(1, "this installation has no sign-in");
    assert_eq!(files_in(laptop.path()), Vec::<std::path::PathBuf>::new());
    assert!(!rig.cli("operators list").await.ok().contains("sue"));
}

async fn only_a_fresh_token_of_the_provider_for_this_client_binds_a_key(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let now = rig.app.now().millis() / 1_000;
    for (claims, cause) in [
        (json!({ "iss": "https://elsewhere.example" }), "issuer"),
        (json!({ "aud": "another-app" }), "audience"),
        (json!({ "aud": ["indoubt", "another-app"] }), "audience"),
        (json!({ "azp": "another-app" }), "another client"),
        (json!({ "exp": now - 1 }), "expired"),
        (json!({ "iat": now - 660 }), "not made just now"),
        (json!({ "iat": now + 660 }), "not made just now"),
        (json!({ "nonce": "of another key" }), "another key"),
        (json!({ "email_verified": false }), "has not verified"),
        (json!({ "email_verified": "false" }), "has not verified"),
        (json!({ "email": null }), "no claim `email`"),
        (json!({ "groups": null }), "no claim `groups`"),
    ] {
        assert_has(company.admit(claims).await.err().expect(cause), cause);
    }

    let (token, other) = (company.token(json!({})).await, company.token(json!({ "groups": ["finance-team"] })).await);
    let [header, payload, signature] = Vec::from_iter(token.split('.'))[..] else { panic!("{token}") };
    let unsigned = format!("{}.{payload}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#));
    let altered = format!("{header}.{}.{signature}", other.split('.').nth(1).unwrap());
    for unfit in [&unsigned, &altered, "", &rig.token] {
        assert_has(company.bring(unfit).await.err().unwrap(), "the identity token is refused");
    }
    assert_eq!(rig.cli("operators list --json").await.json().as_array().unwrap().len(), 2);

    company.bring(&token).await.unwrap();
    assert_has(company.bring(&token).await.err().unwrap(), "has been used before");
    rig.assert_no_file_has(signature).await;
}

async fn a_person_is_their_subject_and_not_their_address(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let name_for = async |claims| company.admit(claims).await.map(|welcome| welcome.operator.name.to_string());
    assert_eq!(name_for(json!({ "email": "Ravi.O'Neil@Example.com" })).await.unwrap(), "ravi.o_neil@example.com");
    assert_eq!(name_for(json!({ "email": "married@example.com" })).await.unwrap(), "ravi.o_neil@example.com");
    let successor = json!({ "sub": "someone-else", "email": "ravi.o'neil@example.com" });
    assert_has(name_for(successor).await.unwrap_err(), "belongs to another operator");

    company.admit(json!({ "sub": "rex", "email": "rex@example.com" })).await.unwrap();
    rig.cli("operators revoke rex@example.com").await.ok();
    company.apply(&sso_table().replace("client_id = \"indoubt\"", "client_id = \"second\"")).await;
    let anew =
        |email| json!({ "sub": format!("new {email}"), "email": email, "aud": ["second", "project"], "azp": "second" });
    assert_eq!(name_for(anew("ravi.o'neil@example.com")).await.unwrap(), "ravi.o_neil@example.com");
    assert_has(name_for(anew("rex@example.com")).await.unwrap_err(), "has been revoked");

    company
        .apply(&sso_table().replace("[sso]", "[sso]\nname_claim = \"nickname\"\ngroups_claim = \"realm.roles\""))
        .await;
    let named = |name| json!({ "sub": name, "nickname": name, "realm": { "roles": { "support-staff": {} } } });
    assert_has(name_for(named("MEI")).await.unwrap_err(), "the name mei belongs to another operator");
    assert_eq!(name_for(named("zoe")).await.unwrap(), "zoe");
}

async fn a_role_holds_only_for_the_tenants_of_its_group(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    company
        .apply(&format!("{}\n[sso.groups.globex-staff]\nroles = [\"approver\"]\ntenants = [\"globex\"]", sso_table()))
        .await;
    let laptop = company.laptop_of(person("gil", &["globex-staff", "auditors"])).await;
    let case = rig.case(rig.submit(refund(1_000)).await).await.id;
    assert_eq!(at(&laptop, "cases list --json").await.json()[0]["id"], json!(case));
    assert_eq!(at(&laptop, "cases list --filter todo --json").await.json(), json!([]));
    let decide = format!("cases decide {case} approve --version 1 --reason fine --yes");
    at(&laptop, &decide).await.fails(1, "does not have for acme");
    at(&laptop, "pause system pay --reason test").await.fails(1, "does not have for all their tenants");
    assert!(rig.effects().is_empty());
}

async fn an_approval_is_void_once_its_group_gives_no_right(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let laptop = company.laptop_of(person("fay", &["finance-team"])).await;
    let run = rig.submit(refund(20_000)).await;
    rig.cli("pause system pay --reason test").await.ok();
    at(&laptop, &format!("cases decide {} approve --version 1 --reason fine --yes", rig.case(run).await.id)).await.ok();
    rig.work().await;
    company.apply(&sso_table().replace("finance-team", "treasury")).await;
    rig.cli("resume system pay").await.ok();
    rig.pass(Span::seconds(5)).await;
    assert_has(rig.situation(run).await, "An earlier approval is void");
    assert!(rig.effects().is_empty());
}

async fn nobody_approves_what_is_for_them_under_their_address(rig: &Rig) {
    let Some(company) = Company::of(rig).await else { return };
    let laptop = company.laptop_of(person("o'neil", &["finance-team"])).await;
    let mut plan = refund(60_000);
    plan["on_behalf_of"] = json!("O'Neil@example.com");
    let case = rig.case(rig.submit(plan).await).await.id;
    at(&laptop, &format!("cases decide {case} approve --version 1 --reason mine --yes")).await.fails(1, "asked for it");
}

async fn an_unfit_sso_table_is_refused(rig: &Rig) {
    for (old, new, cause) in [
        ("https://login", "http://login", "must be an https:// address"),
        ("tenants = \"*\"", "", "must say for which tenants"),
        ("tenants = \"*\"", "tenants = []", "must name at least one"),
        ("[sso]", "[sso]\nlasts = \"3d\"", "can last at most"),
        ("\"reviewer\"", "\"reviewr\"", "reviewer"),
    ] {
        let file = rig.file("sso.toml", sso_table().replace(old, new));
        rig.cli(&format!("contract check {file}")).await.fails(1, cause);
    }
}

//! Checks an identity token, and reads who it says that someone is.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{CoreIdToken, CoreIdTokenVerifier};
use openidconnect::{ClientId, Nonce};

use super::provider::{Metadata, in_full};
use crate::contract::Sso;
use crate::domain::types::principal::Account;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;
use crate::domain::value::time::{Span, Time};
use crate::registry::CLOCKS_DIFFER_BY;

/// A token is brought here as soon as it is made. An older one has been lying somewhere.
const FRESH_FOR: Span = Span::minutes(10);

/// What a token that has passed every check says.
pub struct Vouched {
    /// It has no rights if the person is in none of the groups of `[sso]`.
    pub account: Account,
    /// Of the part that is signed, since one token can have several valid signatures.
    pub digest: Digest,
    claims: Json,
}

fn refused(why: impl std::fmt::Display) -> Error {
    Kind::Unauthenticated.because(format!("the identity token is refused: {why}"))
}

impl Vouched {
    /// Not every provider takes a nonce in the device flow, so a token without one passes.
    pub fn check(token: &str, sso: &Sso, provider: &Metadata, nonce: &str, now: Time) -> Result<Vouched> {
        let client = ClientId::new(sso.client.client_id.clone());
        // A public client has no secret, so this takes only the provider's own keys, whatever algorithms that lists.
        let verifier =
            CoreIdTokenVerifier::new_public_client(client, provider.issuer().clone(), provider.jwks().clone())
                .set_allowed_algs(provider.id_token_signing_alg_values_supported().clone())
                // Further audiences are judged below, by `azp`.
                .set_other_audience_verifier_fn(|_| true)
                .set_time_fn(move || chrono::DateTime::from_timestamp_millis(now.millis()).unwrap_or_default());
        let is_ours = |given: Option<&Nonce>| match given {
            Some(given) if given.secret() != nonce => Err("it was asked for with another key".to_owned()),
            _ => Ok(()),
        };
        let parsed: CoreIdToken = token.parse().map_err(|error| refused(in_full(&error)))?;
        let standard = parsed.claims(&verifier, is_ours).map_err(|error| refused(in_full(&error)))?;
        match standard.authorized_party() {
            Some(party) if party.as_str() != sso.client.client_id => {
                return Err(refused("it was given to another client"));
            }
            None if standard.audiences().len() > 1 => return Err(refused("it has several audiences, and no `azp`")),
            _ => {}
        }
        let age = now - Time::from_millis(standard.issue_time().timestamp_millis());
        if age > FRESH_FOR || age + CLOCKS_DIFFER_BY < Span::ZERO {
            return Err(refused("it was not made just now").hint("Check the clocks of the server and the provider."));
        }

        let (signed_part, _) = token.rsplit_once('.').unwrap_or_default();
        let payload = signed_part.split_once('.').and_then(|(_, payload)| URL_SAFE_NO_PAD.decode(payload).ok());
        let claims: Json = serde_json::from_slice(&payload.unwrap_or_default()).map_err(refused)?;
        let groups = match claim(&claims, &sso.groups_claim) {
            Some(Json::Array(groups)) => groups.iter().filter_map(Json::as_str).collect(),
            Some(Json::Object(groups)) => groups.keys().map(String::as_str).collect(),
            one => Vec::from_iter(one.and_then(Json::as_str)),
        };
        let given = sso.rights.iter().filter(|(group, _)| groups.contains(&group.as_str()));
        let account = Account {
            issuer: sso.client.issuer.clone(),
            client_id: sso.client.client_id.clone(),
            subject: standard.subject().to_string(),
            rights: BTreeMap::from_iter(given.map(|(group, rights)| (group.clone(), rights.clone()))),
        };
        Ok(Vouched { account, digest: Digest::of(&[signed_part.as_bytes()]), claims })
    }

    /// The name for a person who signs in for the first time.
    pub fn name(&self, sso: &Sso) -> Result<Name> {
        let key = &sso.name_claim;
        let hint = "An admin can add a scope to `scopes` under `[sso]`, or choose another `name_claim`.";
        let given = claim(&self.claims, key).and_then(Json::as_str);
        let given = given.ok_or_else(|| refused(format!("it has no claim `{key}` to name you by")).hint(hint))?;
        if key == "email" && self.claims.get("email_verified").is_some_and(|verified| verified.plain() == "false") {
            let hint =
                "An admin can have the provider set `email_verified`, or choose another `name_claim` under `[sso]`.";
            return Err(refused(format!("the provider has not verified the address {}", clip(given, 80))).hint(hint));
        }
        Name::of_person(given).map_err(|error: Error| error.hint(hint))
    }

    pub fn why_no_role(&self, sso: &Sso) -> Error {
        let key = &sso.groups_claim;
        match claim(&self.claims, key) {
            Some(groups) => Kind::Forbidden
                .because(format!(
                    "you are in none of the provider's groups that give a role here, but in {}",
                    clip(&groups.to_string(), 300)
                ))
                .hint("Ask an admin to add you to one that `[sso.groups]` names."),
            None => Kind::Forbidden
                .because(format!("the identity token has no claim `{key}`, so it shows none of your groups"))
                .hint("An admin can have the provider add it, or set `scopes` and `groups_claim` under `[sso]`."),
        }
    }
}

/// A claim's name can be a URL, or a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Json, name: &str) -> Option<&'a Json> {
    claims.get(name).or_else(|| claims.at(name))
}

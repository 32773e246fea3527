//! Tells when a GraphQL reply proves that a mutation has not run.

use crate::domain::value::json::Json;

/// How the codes and messages of the common servers say that they could not parse, validate or admit a request.
const SIGNS_OF_REFUSAL: &[&str] = &[
    "syntax error",
    "parse_failed",
    "validation",
    "bad_user_input",
    "cannot query field",
    "unknown argument",
    "unknown type",
    "variable \\\"$",
    "variable $",
    "unauthenticated",
    "forbidden",
];
const SIGNS_OF_TROUBLE: &[&str] =
    &["internal", "timeout", "timed out", "timed_out", "deadline", "went wrong", "unavailable", "stream", "subgraph"];

/// A reply has no `data` at all only if the request was refused before it ran (GraphQL, section 7.1). Some servers also
/// leave it out when they break down halfway, so each error must point into the request, or say that it is unfit.
pub fn is_request_error(body: &Json) -> bool {
    let errors = body.get("errors").map_or(&[][..], Json::items);
    let is_about_the_request = |error: &Json| {
        let words = error.to_string().to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        let is_of_a_field = error.get("path").is_some_and(|path| *path != Json::Null);
        !is_of_a_field && !has(SIGNS_OF_TROUBLE) && (error.at("locations.0").is_some() || has(SIGNS_OF_REFUSAL))
    };
    body.get("data").is_none() && !errors.is_empty() && errors.iter().all(is_about_the_request)
}

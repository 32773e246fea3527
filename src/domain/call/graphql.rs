//! Tells when a GraphQL reply proves that a mutation has not run.

use crate::domain::value::json::Json;

/// Some servers also leave `data` out when they have broken down halfway. Their errors then have such words.
const SIGNS_OF_TROUBLE: &[&str] = &[
    "internal",
    "timeout",
    "time out",
    "timed out",
    "went wrong",
    "unexpected",
    "unavailable",
    "downstream",
    "upstream",
    "subgraph",
];

/// A reply has no `data` at all only if the request was refused before it ran (GraphQL, section 7.1). With
/// `"data": null` it has begun to run, and may have had an effect.
pub fn is_request_error(body: &Json) -> bool {
    let errors = body.get("errors").map_or(&[][..], Json::items);
    let is_about_the_request = |error: &Json| {
        let words = error.to_string().to_lowercase();
        let is_of_a_field = error.get("path").is_some_and(|path| *path != Json::Null);
        !is_of_a_field && !SIGNS_OF_TROUBLE.iter().any(|sign| words.contains(sign))
    };
    body.get("data").is_none() && !errors.is_empty() && errors.iter().all(is_about_the_request)
}

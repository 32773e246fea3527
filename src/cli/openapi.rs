//! `indoubt contract draft --openapi`

use std::time::Duration;

use encoding_rs::UTF_8;
use url::Url;

use crate::connector::root_cause;
use crate::contract::openapi::{self, Drafted, Wanted};
use crate::domain::value::address::is_loopback;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits::OPENAPI_BYTES;
use crate::home::{decode, read_text};

const FETCHED_WITHIN: Duration = Duration::from_secs(120);

/// `source` is a file or a URL.
pub async fn draft(source: &str, system: &str, only: &[String]) -> Result<Drafted> {
    let (text, fetched_from) = match Url::parse(source).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => fetch(url).await.map(|(text, url)| (text, Some(url)))?,
        None => (read_text(source.as_ref(), OPENAPI_BYTES)?, None),
    };
    let shown = fetched_from.as_ref().map_or(source.into(), without_secrets);
    openapi::draft(&text, &Wanted { system, only, fetched_from: fetched_from.as_ref() })
        .map_err(|error| error.within(shown))
}

/// Also gives the URL that has answered, after any redirects.
async fn fetch(url: Url) -> Result<(String, Url)> {
    let shown = without_secrets(&url);
    let failed = |error| Kind::Unavailable.because(format!("cannot fetch {shown}: {}", root_cause(error)));
    let mut client = reqwest::Client::builder().timeout(FETCHED_WITHIN);
    if url.host_str().is_some_and(is_loopback) {
        client = client.no_proxy();
    }
    let mut response = client.build().map_err(failed)?.get(url).send().await.map_err(failed)?;
    if !response.status().is_success() {
        let cause = format!("{shown} answers {}", response.status());
        return Err(Kind::Unavailable.because(cause).hint("If it needs a login, save the file and name that."));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > OPENAPI_BYTES {
            return Err(Kind::TooLarge.because(format!("{shown} is over the limit of {} MiB", OPENAPI_BYTES >> 20)));
        }
    }
    Ok((decode(&bytes, UTF_8).map_err(|error| error.within(&shown))?, response.url().clone()))
}

fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

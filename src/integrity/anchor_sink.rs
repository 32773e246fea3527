//! Where anchors are kept: a folder with a file for each, or an HTTP endpoint.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use crate::connector::Transport;
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::http::{HttpReply, HttpRequest};
use crate::domain::log::anchor::Anchor;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use crate::home::{read_text, write_whole};

const LARGEST_ANCHOR: usize = 16 << 20;
const TOKEN: &str = "INDOUBT_ANCHOR_TOKEN";

#[derive(Clone, PartialEq, Eq)]
pub enum AnchorSink {
    Folder(PathBuf),
    Url(String),
}

/// Anchors from the newest to the oldest. A folder's are read one at a time.
pub type Anchors = Box<dyn Iterator<Item = Result<Anchor>> + Send>;

impl AnchorSink {
    /// A folder is relative to `base`.
    pub fn parse(text: &str, base: &Path) -> AnchorSink {
        let is_url = text.starts_with("http://") || text.starts_with("https://");
        if is_url { AnchorSink::Url(text.into()) } else { AnchorSink::Folder(base.join(text)) }
    }

    pub async fn put(&self, transport: &dyn Transport, env: &Json, anchor: &Anchor) -> Result<()> {
        let line = to_json(anchor) + "\n";
        match self {
            AnchorSink::Folder(folder) => {
                let time = anchor.anchored_at.written(&TimeZone::UTC, "%F/%H%M%S%.3f");
                let tag = Digest::of(&[line.as_bytes()]);
                write_whole(&folder.join(format!("{time}-{}.json", &tag.to_string()[..8])), line.as_bytes())
            }
            AnchorSink::Url(url) => match self.call(transport, env, url, Some(line)).await? {
                reply if reply.is_2xx() => Ok(()),
                reply => Err(self.failed(format!("it answered {}", reply.status))),
            },
        }
    }

    pub async fn anchors(&self, transport: &dyn Transport, env: &Json) -> Result<Anchors> {
        match self {
            AnchorSink::Folder(folder) => {
                let read = |file: PathBuf| {
                    Anchor::read(&read_text(&file, LARGEST_ANCHOR)?).map_err(|error| error.within(file.display()))
                };
                Ok(Box::new(files_in(folder)?.map(move |file| read(file?))))
            }
            AnchorSink::Url(url) => {
                let text = match self.call(transport, env, url, None).await? {
                    reply if reply.status == 200 => reply.body.lossy(),
                    // It takes anchors, and does not hand them out.
                    reply if matches!(reply.status, 204 | 404 | 405 | 501) => String::new(),
                    reply => return Err(self.failed(format!("it answered {}", reply.status))),
                };
                let read = |line| Anchor::read(line).map_err(|error| error.within(self));
                let mut all: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).map(read).collect();
                all.sort_by_key(|anchor| std::cmp::Reverse(anchor.as_ref().ok().map(|anchor| anchor.anchored_at)));
                Ok(Box::new(all.into_iter()))
            }
        }
    }

    async fn call(&self, transport: &dyn Transport, env: &Json, url: &str, body: Option<String>) -> Result<HttpReply> {
        let token = env.get(TOKEN).map(|token| token.plain());
        let endpoint = Endpoint::new(Address::Http(url.into()), Span::seconds(10)).with_bearer(token);
        let headers = body.iter().map(|_| ("content-type".into(), "application/json".into())).collect();
        let request = HttpRequest {
            files: Vec::new(),
            method: if body.is_some() { "POST" } else { "GET" }.into(),
            path: String::new(),
            headers,
            body,
        };
        transport.send(&endpoint, &request).await.reply().cloned().map_err(|why| self.failed(why))
    }

    fn failed(&self, why: String) -> Error {
        Kind::Unavailable.because(format!("the anchors at {self} cannot be reached: {why}"))
    }
}

/// Names begin with the day and the time, so the last comes first.
fn files_in(path: &Path) -> Result<Box<dyn Iterator<Item = Result<PathBuf>> + Send>> {
    let listed =
        std::fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let mut paths = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) if error.kind() == ErrorKind::NotADirectory => vec![path.into()],
        other => {
            other.map_err(|error| Kind::Unavailable.because(format!("cannot read {}: {error}", path.display())))?
        }
    };
    paths.sort();
    Ok(Box::new(paths.into_iter().rev().flat_map(|path| match path.extension().is_some_and(|kind| kind == "json") {
        true => Box::new([Ok(path)].into_iter()),
        false if path.is_dir() => files_in(&path).unwrap_or_else(|error| Box::new([Err(error)].into_iter())),
        false => Box::new([].into_iter()),
    })))
}

/// Without any part of a URL that may be secret.
impl fmt::Display for AnchorSink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            AnchorSink::Folder(folder) => folder.display().fmt(f),
            AnchorSink::Url(url) => {
                f.write_str(&url::Url::parse(url).map_or("a bad URL".into(), |url| url.origin().ascii_serialization()))
            }
        }
    }
}

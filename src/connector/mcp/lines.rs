//! Lines of JSON-RPC, of which one may be too long to hold.

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::domain::value::json::Json;

/// The next line, or the id in one of more than `most` bytes. `None` at the end.
pub async fn next_line(source: &mut (impl AsyncBufRead + Unpin), most: usize) -> Option<Result<Vec<u8>, Json>> {
    let first = piece(source, most).await.filter(|bytes| !bytes.is_empty())?;
    if first.len() <= most || first.ends_with(b"\n") {
        return Some(Ok(first));
    }
    let mut last = piece(source, most).await?;
    while !last.is_empty() && !last.ends_with(b"\n") {
        last = piece(source, most).await?;
    }
    Some(Err(id_at_an_end(&first, &last)))
}

async fn piece(source: &mut (impl AsyncBufRead + Unpin), most: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(most as u64 + 1).read_until(b'\n', &mut bytes).await.ok().map(|_| bytes)
}

/// The id of a message that is too long to read, from its `first` and `last` bytes. It stands at one end or the other.
fn id_at_an_end(first: &[u8], last: &[u8]) -> Json {
    let [start, end] =
        [&first[..first.len().min(100)], &last[last.len().saturating_sub(100)..]].map(String::from_utf8_lossy);
    let after = start.split_once("\"id\"").or(end.rsplit_once("\"id\"")).map(|(_, after)| after).unwrap_or_default();
    Json::parse(after.split([':', ',', '}']).nth(1).unwrap_or_default()).unwrap_or_default()
}

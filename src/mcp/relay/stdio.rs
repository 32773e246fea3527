//! A guard on standard input and output.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Relay;
use crate::connector::mcp::jsonrpc::{INVALID_REQUEST, Message};
use crate::connector::mcp::next_line;
use crate::domain::value::error::Result;
use crate::domain::value::limits;
use crate::mcp::client::MOST_UNREAD;
use crate::mcp::digits::in_place_of_too_long;

/// If the client has said nothing by then, the server is met without it. A guard with no client can still send calls
/// that were approved earlier, and can say that its server does not start.
const GREETS_WITHIN: Duration = Duration::from_secs(2);
/// For the requests that are open when the input ends.
const FINISH_WITHIN: Duration = Duration::from_secs(3);

impl Relay {
    /// Serves until its input ends. `announce` is given the system's name.
    pub async fn on_stdio(self: &Arc<Self>, announce: impl FnOnce(&str)) -> Result<()> {
        let (sender, receiver) = mpsc::channel(MOST_UNREAD);
        self.client.add_stream(sender.clone(), None);
        let writing = tokio::spawn(write(receiver));
        let mut reading = std::pin::pin!(self.read(&sender));

        let meet = async {
            sleep(GREETS_WITHIN).await;
            // A greeting that comes now waits, since it would end the session in which the tools are being listed.
            let has_begun = self.has_begun.lock().await;
            let _greeting_waits = Some(has_begun).filter(|has_begun| !**has_begun);
            self.queue.system().await
        };
        let (met, has_input_ended) = tokio::select! {
            met = meet => (met, false),
            () = &mut reading => (self.queue.system().await, true),
        };
        let served = met.map(announce);
        if served.is_ok() && !has_input_ended {
            reading.await;
        }
        self.client.mark_gone();

        // The writer ends at the first message without content, which no server or client can have sent.
        let _ = sender.send(Message::default()).await;
        let _ = timeout(FINISH_WITHIN, writing).await;
        served
    }

    async fn read(self: &Arc<Self>, responses: &mpsc::Sender<Message>) {
        let mut input = BufReader::new(tokio::io::stdin());
        let mut open = JoinSet::new();
        while let Some(line) = next_line(&mut input, limits::BODY_BYTES).await {
            // Bytes that are not UTF-8 must not be sent on as something else.
            let line = line.map_or_else(|id| Ok(in_place_of_too_long(&id)), String::from_utf8);
            let message = match line.as_deref().map(str::trim) {
                Ok("") => continue,
                line => line.ok().and_then(Message::read),
            };
            let Some(message) = message else {
                let why = "a line must be one JSON-RPC message, in UTF-8";
                let _ = responses.send(Message::failure(None, INVALID_REQUEST, why)).await;
                continue;
            };
            if let Some(work) = self.take(message) {
                let responses = responses.clone();
                open.spawn(async move { responses.send(work.await?).await.ok() });
            }
            while open.try_join_next().is_some() {}
        }
        self.client.mark_gone();
        let _ = timeout(FINISH_WITHIN, open.join_all()).await;
    }
}

async fn write(mut messages: mpsc::Receiver<Message>) -> std::io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(message) = messages.recv().await.filter(|message| message.id.is_some() || message.method.is_some()) {
        output.write_all((message.line() + "\n").as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}

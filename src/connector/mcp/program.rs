//! An MCP server as a child process, with a line for each message.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::lines::next_line;
use super::message::{Incoming, Message};
use crate::domain::call::endpoint::{Endpoint, Program};
use crate::domain::call::mcp::McpReply;
use crate::domain::call::secret::Scrubber;
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::value::limits;
use crate::domain::value::text::clip;

const LINES_IN_LINE: usize = 256;
/// How long a server gets to end by itself once its input has closed.
const END_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
struct State {
    waiting: HashMap<u64, oneshot::Sender<Reply>>,
    /// Why it no longer answers.
    ended: Option<String>,
    /// Its last line on standard error.
    last_words: String,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The server ends when this is dropped.
pub struct Running {
    lines: mpsc::Sender<String>,
    state: Shared,
}

impl Running {
    pub fn start(program: &Program, endpoint: &Endpoint) -> Result<Running, String> {
        let (name, arguments) = program.command.split_first().ok_or("its command is empty")?;
        let mut command = Command::new(name);
        // In a group of its own, so that Ctrl-C at our terminal does not cut a call short.
        command.args(arguments).env_clear().envs(&program.env).current_dir(&program.folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let scrubber = endpoint.scrubber();
        let shown_name = clip(&scrubber.error(name), 80);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => format!("cannot start `{shown_name}`: there is no such program on PATH"),
            kind => format!("cannot start `{shown_name}`: {kind}"),
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or("its pipes could not be opened")?;
        let (lines, queued) = mpsc::channel(LINES_IN_LINE);
        let state = Shared::default();
        let errors = tokio::spawn(log(errors, scrubber, state.clone()));
        let answers = lines.downgrade();
        let shared = state.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = listen(output, answers, &shared) => {}
                () = write(input, queued) => {}
            }
            shared.lock().ended = Some("the server has ended".into());
            let status = end(child).await;
            let _ = timeout(END_WITHIN / 8, errors).await;
            let mut state = shared.lock();
            let words =
                if state.last_words.is_empty() { String::new() } else { format!(", saying: {}", state.last_words) };
            state.ended = Some(format!("the server ended with no answer ({status}){words}"));
            state.waiting.clear();
        });
        Ok(Running { lines, state })
    }

    pub fn is_alive(&self) -> bool {
        self.state.lock().ended.is_none()
    }

    pub async fn ask(&self, message: &Message, endpoint: &Endpoint) -> Delivery {
        let (answer, answered) = oneshot::channel();
        {
            let mut state = self.state.lock();
            if let Some(why) = state.ended.clone() {
                return Delivery::NotSent { why };
            }
            if self.lines.try_send(format!("{}\n", message.text)).is_err() {
                return Delivery::NotSent { why: "the server is not reading its input".into() };
            }
            state.waiting.retain(|_, waiting| !waiting.is_closed());
            match message.id {
                Some(id) => state.waiting.insert(id, answer),
                None => return Delivery::Answered(Reply::Mcp(McpReply::new("{}".into()))),
            };
        }
        let why = match timeout(endpoint.timeout.duration(), answered).await {
            Ok(Ok(reply)) => return Delivery::Answered(reply),
            Ok(Err(_)) => self.state.lock().ended.clone().unwrap_or_default(),
            Err(_) => format!("no answer in {}", endpoint.timeout),
        };
        Delivery::Lost { why, partial: None }
    }
}

async fn write(mut input: ChildStdin, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        if input.write_all(line.as_bytes()).await.is_err() {
            // It may still answer what it has read, so its output decides when it has ended.
            while lines.recv().await.is_some() {}
        }
    }
}

/// Until its output ends.
async fn listen(output: ChildStdout, answers: mpsc::WeakSender<String>, state: &Shared) {
    let mut output = BufReader::new(output);
    while let Some(line) = next_line(&mut output, limits::REPLY_BYTES).await {
        let line = match line {
            Ok(line) => String::from_utf8_lossy(&line).into_owned(),
            Err(id) => {
                let why = format!("the reply is over the limit of {} MiB", limits::REPLY_BYTES >> 20);
                format!(r#"{{"id":{id},"error":{{"code":-32603,"message":"{why}"}}}}"#)
            }
        };
        // Some servers print a banner or a log here, with or without a line's end.
        let Some(incoming) =
            line.find("{\"").and_then(|start| Incoming::read(&line[start..])).or_else(|| Incoming::read(&line))
        else {
            continue;
        };
        if let Some((id, reply)) = incoming.answer() {
            state.lock().waiting.remove(&id).map(|waiting| waiting.send(reply));
        } else if let Some((retort, answers)) = incoming.retort().zip(answers.upgrade()) {
            let _ = answers.try_send(retort + "\n");
        }
    }
}

async fn log(errors: ChildStderr, scrubber: Scrubber, state: Shared) {
    let mut errors = BufReader::new(errors);
    while let Some(line) = next_line(&mut errors, 64 << 10).await {
        let line = scrubber.error(String::from_utf8_lossy(&line.unwrap_or_default()).trim());
        if !line.is_empty() {
            tracing::info!("server: {}", clip(&line, 2_000));
            state.lock().last_words = clip(&line, 160);
        }
    }
}

async fn end(mut child: Child) -> String {
    match timeout(END_WITHIN, child.wait()).await {
        Ok(Ok(status)) => status.to_string(),
        _ => child.kill().await.map_or("it still runs", |()| "it was killed").into(),
    }
}

//! An MCP server as a child process, with a line for each message.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::inbox::Inbox;
use super::jsonrpc::Message;
use super::lines::next_line;
use crate::domain::call::endpoint::Program;
use crate::domain::call::wire::Delivery;
use crate::domain::value::limits;
use crate::domain::value::text::clip;
use crate::tasks::offload;

const LINES_IN_LINE: usize = 4_096;
/// How long a server gets to end by itself once its input has closed.
const END_WITHIN: Duration = Duration::from_secs(2);
/// How long it then gets to end on SIGTERM.
const TERMINATE_WITHIN: Duration = Duration::from_millis(500);

/// The server ends when this is dropped.
pub struct Running {
    lines: mpsc::Sender<String>,
    /// Set to end the server. Its receiver goes once the server has ended.
    stop: watch::Sender<bool>,
}

impl Running {
    pub fn start(program: &Program, inbox: Arc<Inbox>) -> Result<Running, String> {
        let (name, arguments) = program.command.split_first().ok_or("its command is empty")?;
        let mut command = Command::new(name);
        // In a group of its own, so that Ctrl-C at our terminal does not cut a call short, and so that its children can
        // be ended with it.
        command.args(arguments).env_clear().envs(&program.env).current_dir(&program.folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let shown_name = clip(&inbox.scrubber().error(name), 80);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => format!("cannot start `{shown_name}`: there is no such program on PATH"),
            kind => format!("cannot start `{shown_name}`: {kind}"),
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or("its pipes could not be opened")?;

        let (lines, queued) = mpsc::channel(LINES_IN_LINE);
        let (stop, mut stopped) = watch::channel(false);
        let logging = tokio::spawn(log(errors, inbox.clone()));
        let mut listening = tokio::spawn(offload::scope(listen(output, lines.clone(), inbox.clone())));
        tokio::spawn(async move {
            // The input closes as this ends.
            tokio::select! {
                _ = &mut listening => {}
                () = write(input, queued) => {}
                _ = stopped.changed() => {}
            }
            inbox.end("the server has ended");
            let status = end(child, listening).await;
            let last_words = timeout(END_WITHIN / 8, logging).await.ok().and_then(Result::ok).flatten();
            let saying = last_words.map(|words| format!(", saying: {words}")).unwrap_or_default();
            inbox.lose_all(&format!("the server ended with no answer ({status}){saying}"));
            drop(stopped);
        });
        Ok(Running { lines, stop })
    }

    pub fn send(&self, message: &Message) -> Result<(), String> {
        self.lines.try_send(message.line()).map_err(|_| "the server is not reading its input".into())
    }

    /// Returns once the server has ended.
    pub async fn close(&self) {
        let _ = self.stop.send(true);
        self.stop.closed().await;
    }
}

async fn write(mut input: ChildStdin, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        // After an error it may still answer what it has read, so its output decides when it has ended.
        let _ = input.write_all((line + "\n").as_bytes()).await;
    }
}

/// Until its output ends.
async fn listen(output: ChildStdout, responses: mpsc::Sender<String>, inbox: Arc<Inbox>) {
    let mut output = BufReader::new(output);
    while let Some(line) = next_line(&mut output, limits::REPLY_BYTES).await {
        offload::if_large(line.as_ref().map_or(0, Vec::len)).await;
        let message = match line {
            Ok(line) => message_in(&String::from_utf8_lossy(&line)),
            Err(id) => {
                let why = format!("the reply is over the limit of {} MiB", limits::REPLY_BYTES >> 20);
                inbox.resolve(&id.plain(), Delivery::Lost { why, partial: None });
                None
            }
        };
        if let Some(responding) = message.and_then(|message| inbox.receive(message)) {
            let responses = responses.clone();
            tokio::spawn(async move { responses.send(responding.await?.line()).await.ok() });
        }
    }
}

/// Some servers print a banner or a log on their output, with or without a line's end.
fn message_in(line: &str) -> Option<Message> {
    Message::read(line).or_else(|| Message::read(&line[line.find("{\"")?..]))
}

/// Returns its last line.
async fn log(errors: ChildStderr, inbox: Arc<Inbox>) -> Option<String> {
    let mut errors = BufReader::new(errors);
    let mut last_words = None;
    while let Some(line) = next_line(&mut errors, 64 << 10).await {
        let line = inbox.scrubber().error(String::from_utf8_lossy(&line.unwrap_or_default()).trim());
        if !line.is_empty() {
            tracing::info!("server: {}", clip(&line, 2_000));
            last_words = Some(clip(&line, 160));
        }
    }
    last_words
}

/// A launcher such as `npx` may end before the server that it started, which then still holds the output.
async fn end(mut child: Child, listening: JoinHandle<()>) -> String {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let ended = async {
        if !listening.is_finished() {
            let _ = listening.await;
        }
        child.wait().await
    };
    let mut ended = std::pin::pin!(ended);
    if let Ok(Ok(status)) = timeout(END_WITHIN, &mut ended).await {
        return status.to_string();
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::TERM);
        tokio::time::sleep(TERMINATE_WITHIN).await;
        let _ = kill_process_group(group, Signal::KILL);
    }
    "it was killed".into()
}

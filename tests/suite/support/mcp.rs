//! Two MCP clients: the official one, and one that sends the very bytes that it is given.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::{PATIENCE, outside};

pub fn python() -> Option<String> {
    outside("INDOUBT_TEST_PYTHON", "the tests that need Python pass without running")
}

/// A folder whose `node_modules` has the MCP filesystem server.
pub fn node_folder() -> Option<String> {
    outside("INDOUBT_TEST_NODE", "the tests of the MCP filesystem server pass without running")
}

/// A program that answers each line with a line.
pub struct Talk {
    pub process: Child,
    /// Whether it makes a call again when the guard has had no time to store it.
    pub asks_again: bool,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Talk {
    pub fn to(command: &mut Command) -> Talk {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Talk { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process, asks_again: true }
    }

    pub async fn hear_line(&mut self) -> String {
        tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap().expect("it is still running")
    }

    pub async fn hear(&mut self) -> Value {
        serde_json::from_str(&self.hear_line().await).unwrap()
    }

    pub async fn tell(&mut self, line: impl ToString) {
        self.process.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).await.unwrap();
    }

    pub async fn ask(&mut self, line: impl ToString) -> Value {
        self.tell(line).await;
        self.hear().await
    }

    /// Closes its input, as a client that quits does.
    pub async fn end(mut self) {
        self.process.stdin.take();
        assert!(tokio::time::timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap().success());
    }

    /// The official client, and the revision that it has agreed on.
    pub async fn official(python: &str, settings: Value) -> (Talk, Value) {
        let mut client = Talk::to(Command::new(python).args(["tests/mcp_client.py", &settings.to_string()]));
        let revision = client.hear().await;
        (client, revision)
    }

    pub async fn tool(&mut self, name: &str, arguments: &Value) -> Value {
        self.ask_patiently(json!(["call_tool", name, arguments])).await
    }

    /// On a busy machine a guard's time can run out before it can tell how a call stands, and it asks for the same call again.
    async fn ask_patiently(&mut self, line: impl ToString) -> Value {
        let mut answer = self.ask(line.to_string()).await;
        for _ in 0..5 {
            if self.asks_again && answer.to_string().contains("Its target is slow to answer") {
                answer = self.ask(line.to_string()).await;
            }
        }
        answer
    }

    /// One request of the revision 2026-07-28, with `params` as the text between its braces.
    pub async fn rpc(&mut self, method: &str, params: &str, capabilities: Value) -> Value {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        let joint = if params.is_empty() { "" } else { "," };
        let params = format!(r#"{{{params}{joint}"_meta":{meta}}}"#);
        let mut answer =
            self.ask_patiently(format!(r#"{{"jsonrpc":"2.0","id":7,"method":"{method}","params":{params}}}"#)).await;
        assert_eq!(answer["id"], 7, "{answer}");
        if answer["error"].is_null() { answer["result"].take() } else { answer }
    }

    pub async fn call(&mut self, name: &str, arguments: impl ToString) -> Value {
        self.rpc("tools/call", &format!(r#""name":"{name}","arguments":{}"#, arguments.to_string()), json!({})).await
    }
}

/// All the text of a tool's result.
pub fn said(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content in {result}"));
    Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
}

pub fn run_of(result: &Value) -> super::RunId {
    result["_meta"]["indoubt/run"].as_str().unwrap_or_else(|| panic!("no run in {result}")).parse().unwrap()
}

/// A client of a revision that begins with `initialize`.
pub struct SessionClient {
    pub talk: Talk,
    /// What it answers to `roots/list`.
    pub roots: Value,
    /// The server's notifications and requests so far.
    pub heard: Vec<Value>,
    requests: u64,
}

impl SessionClient {
    pub async fn start(command: &mut Command, capabilities: Value) -> SessionClient {
        let mut client = SessionClient { talk: Talk::to(command), roots: json!([]), heard: Vec::new(), requests: 0 };
        let about = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": about });
        client.ask("initialize", hello).await;
        client.talk.tell(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        client
    }

    /// Sends a request, and returns its id.
    pub async fn send(&mut self, method: &str, params: impl ToString) -> u64 {
        self.requests += 1;
        let (id, params) = (self.requests, params.to_string());
        self.talk.tell(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)).await;
        id
    }

    /// The next line, after it has been answered if it is a request.
    pub async fn hear(&mut self) -> (String, Value) {
        let line = self.talk.hear_line().await;
        let message: Value = serde_json::from_str(&line).unwrap();
        let result = match message["method"].as_str() {
            None => return (line, message),
            Some("roots/list") => json!({ "roots": self.roots }),
            Some("elicitation/create") => json!({ "action": "decline" }),
            Some("sampling/createMessage") => {
                json!({ "role": "assistant", "model": "none", "content": { "type": "text", "text": "Sampled." } })
            }
            Some(_) => json!({}),
        };
        if !message["id"].is_null() {
            self.talk.tell(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })).await;
        }
        self.heard.push(message.clone());
        (line, message)
    }

    /// The response as it was written.
    pub async fn ask_for_line(&mut self, method: &str, params: impl ToString) -> String {
        let id = self.send(method, params).await;
        loop {
            let (line, message) = self.hear().await;
            if message["id"] == id && message["method"].is_null() {
                return line;
            }
        }
    }

    pub async fn ask(&mut self, method: &str, params: impl ToString) -> Value {
        let mut response: Value = serde_json::from_str(&self.ask_for_line(method, params).await).unwrap();
        if response["error"].is_null() { response["result"].take() } else { response }
    }

    pub async fn call(&mut self, tool: &str, arguments: impl ToString) -> Value {
        let params = format!(r#"{{"name":"{tool}","arguments":{}}}"#, arguments.to_string());
        let mut result = self.ask("tools/call", &params).await;
        while result.to_string().contains("Its target is slow to answer") {
            result = self.ask("tools/call", &params).await;
        }
        result
    }
}

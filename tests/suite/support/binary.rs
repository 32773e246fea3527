//! Runs the real program on a rig's home.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{PATIENCE, Rig, assert_has, files_in};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_indoubt");

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) {
        assert_eq!(self.code, code, "{self:#?}");
        assert_has(self.err, cause);
    }
}

/// The program on `home`, with nothing from this environment.
pub fn indoubt(home: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    command.env_clear().env("INDOUBT_HOME", home).env("TZ", "UTC").env("TMPDIR", std::env::temp_dir());
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub async fn run(command: &mut Command) -> Output {
    let output = tokio::time::timeout(PATIENCE, command.output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Rig {
    pub fn variables(&self) -> Vec<(String, String)> {
        let own = [("INDOUBT_HOME", self.home().display().to_string()), ("INDOUBT_STORE", self.db.url(self.home()))];
        let shop = self.shop.env();
        let shop = shop.fields().map(|(name, value)| (name.clone(), value.plain()));
        shop.chain(own.map(|(name, value)| (name.to_owned(), value))).collect()
    }

    pub fn command(&self) -> Command {
        let mut command = indoubt(self.home());
        command.envs(self.variables());
        command
    }

    /// Runs a command whose arguments hold no spaces.
    pub async fn cli(&self, line: &str) -> Output {
        run(self.command().args(line.split(' '))).await
    }

    /// The same from another home, on this store.
    pub async fn cli_at(&self, home: &Path, line: &str) -> Output {
        run(indoubt(home).env("INDOUBT_STORE", self.db.url(self.home())).args(line.split(' '))).await
    }

    pub fn set(&self, setting: &str, value: &str) {
        let old = std::fs::read_to_string(self.home().join("settings.toml")).unwrap();
        self.file("settings.toml", format!("{old}{setting} = {value:?}\n"));
    }

    /// Writes a file into the home, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.home().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// The text of every file in the home. Another process reads them: closing the store's files here would drop this
    /// one's locks on them, and the next command would delete a log that is still in use.
    pub async fn home_files(&self) -> Vec<(PathBuf, String)> {
        let mut all = Vec::new();
        for file in files_in(self.home()).into_iter().filter(|file| file.is_file()) {
            let read = Command::new("cat").arg(&file).output().await.unwrap();
            assert!(read.status.success() || !file.exists(), "{read:?}");
            all.push((file, String::from_utf8_lossy(&read.stdout).into_owned()));
        }
        all
    }

    pub async fn assert_no_file_has(&self, text: &str) {
        self.home_files().await.iter().for_each(|(file, held)| assert!(!held.contains(text), "{text} is in {file:?}"));
    }

    /// Decides the run's open case from a shell that has none of an agent's environment.
    pub async fn settle(&self, run: super::RunId, remedy: &str) {
        let page = self.case(run).await;
        self.cli(&format!("cases decide {} {remedy} --reason fine --version {} --yes", page.id, page.version))
            .await
            .ok();
    }

    pub async fn serve(&self) -> Server {
        Server::start(self.command(), &self.token).await
    }
}

pub struct Server {
    pub url: String,
    pub token: String,
    pub process: Child,
}

impl Server {
    pub async fn start(command: Command, token: &str) -> Server {
        Server::start_with(command, token, &[]).await
    }

    pub async fn start_with(mut command: Command, token: &str, flags: &[&str]) -> Server {
        let mut process =
            command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let url = line.expect("it listens").trim_start_matches("Listening on ").to_owned();
        Server { url, token: token.into(), process }
    }

    /// `route` is a method and a path. It carries no token yet.
    pub fn request(&self, route: &str) -> reqwest::RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub async fn call(&self, route: &str, body: impl ToString) -> (u16, Value) {
        Server::send(self.request(route).bearer_auth(&self.token).body(body.to_string())).await
    }

    pub async fn call_with(&self, token: &Value, route: &str, body: impl ToString) -> (u16, Value) {
        Server::send(self.request(route).bearer_auth(token.as_str().unwrap()).body(body.to_string())).await
    }

    pub async fn send(request: reqwest::RequestBuilder) -> (u16, Value) {
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), serde_json::from_str(&reply.text().await.unwrap()).unwrap())
    }
}

pub async fn signal(process: u32, name: &str) {
    run(Command::new("sh").args(["-c", &format!("kill -{name} {process}")])).await.ok();
}

/// Runs the Python tests in `folder` against this build.
pub fn pytest(python: &str, folder: &str) {
    let mut command = std::process::Command::new(python);
    command.args(["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", folder]).env("INDOUBT_TEST_PROGRAM", PROGRAM);
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

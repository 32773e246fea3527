//! A PostgreSQL server of a test's own, which it may stop. It takes only TLS, on loopback.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{certified, execute, free_address, outside, until};

pub struct Cluster {
    programs: String,
    folder: TempDir,
    port: String,
    is_root: bool,
}

impl Cluster {
    pub async fn new() -> Option<Cluster> {
        let programs = outside("INDOUBT_TEST_POSTGRES_BIN", "the tests that restart PostgreSQL pass without running")?;
        let (folder, port) = (TempDir::new_in("/tmp").unwrap(), String::new());
        let mut cluster = Cluster { is_root: folder.path().metadata().unwrap().uid() == 0, programs, folder, port };
        let ((authority, certificate, key), path) = (certified(), cluster.folder.path());
        let access = "hostssl all,replication all 127.0.0.1/32 trust\n".to_owned();
        for (name, text) in
            [("ca", authority), ("crt", certificate.pem()), ("key", key.serialize_pem()), ("hba", access)]
        {
            std::fs::write(path.join(name), text).unwrap();
            std::fs::set_permissions(path.join(name), PermissionsExt::from_mode(0o600)).unwrap();
        }
        // It refuses to run as root.
        assert!(
            !cluster.is_root || Command::new("chown").args(["-R", "postgres"]).arg(path).status().unwrap().success()
        );
        assert!(
            cluster.run("initdb", &["--auth", "trust", "--username", "indoubt", "-E", "UTF8", "--no-locale", "-N"])
        );
        cluster.start_on_a_free_port().await;
        Some(cluster)
    }

    pub fn url(&self) -> String {
        let (port, path) = (&self.port, self.folder.path().display());
        format!("postgres://indoubt@127.0.0.1:{port}/postgres?sslmode=verify-full&sslrootcert={path}/ca")
    }

    /// The port is chosen last, since another test may take it at any time before the server listens.
    async fn start_on_a_free_port(&mut self) {
        self.port = free_address().await.replace("127.0.0.1:", "");
        self.start();
    }

    pub fn start(&self) {
        let started = self.run("pg_ctl", &["-w", "-l", "log", "-o", &self.options("-l"), "start"]);
        assert!(started, "{}", std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default());
    }

    pub fn restart_without_tls(&self) {
        self.crash();
        std::fs::write(self.folder.path().join("hba"), "host all all 127.0.0.1/32 trust\n").unwrap();
        assert!(self.run("pg_ctl", &["-w", "-l", "log", "-o", &self.options(""), "start"]));
    }

    /// A second server that follows this one, as PostgreSQL does by default: without being waited for.
    pub async fn standby(&self) -> Cluster {
        let (folder, port) = (TempDir::new_in("/tmp").unwrap(), String::new());
        let mut standby = Cluster { programs: self.programs.clone(), folder, port, is_root: self.is_root };
        let path = standby.folder.path();
        for name in ["ca", "crt", "key", "hba"] {
            std::fs::copy(self.folder.path().join(name), path.join(name)).unwrap();
        }
        assert!(!self.is_root || Command::new("chown").args(["-R", "postgres"]).arg(path).status().unwrap().success());
        let source = format!("host=127.0.0.1 port={} user=indoubt sslmode=require", self.port);
        assert!(
            standby.run("pg_basebackup", &["-d", &source, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
        );
        standby.start_on_a_free_port().await;
        standby
    }

    /// Starts PgBouncer in transaction mode, with two connections to this server. Returns its URL and its process.
    pub async fn behind_pgbouncer(&self, program: &str) -> (String, tokio::process::Child) {
        let (address, path) = (free_address().await, self.folder.path());
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=indoubt\n\
 [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n\
 server_tls_sslmode = require\npool_mode = transaction\ndefault_pool_size = 2\n",
            self.port,
            address.replace("127.0.0.1:", "")
        );
        std::fs::write(path.join("pgbouncer.ini"), settings).unwrap();
        let mut command = tokio::process::Command::new(program);
        command.args(["--user", "postgres"].iter().filter(|_| self.is_root)).arg(path.join("pgbouncer.ini"));
        let process = command.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        until("PgBouncer listens", async || tokio::net::TcpStream::connect(&address).await.is_ok()).await;
        (format!("postgres://indoubt@{address}/postgres"), process)
    }

    /// For a standby, which lags from here on.
    pub async fn catch_up_and_stop_following(&self, primary: &Cluster) {
        execute(&primary.url(), "CREATE TABLE public.caught_up ()").await.unwrap();
        until("the standby has caught up", async || execute(&self.url(), "TABLE public.caught_up").await.is_ok()).await;
        assert!(self.run("pg_ctl", &["-w", "-m", "fast", "stop"]));
    }

    /// For a standby: the primary dies, and this server is promoted at its address.
    pub fn take_over_from(&self, primary: &Cluster) {
        primary.crash();
        let options = format!("-p {} -c primary_conninfo=''", primary.port);
        assert!(self.run("pg_ctl", &["-w", "-l", "log", "-o", &format!("{} {options}", self.options("-l")), "start"]));
        assert!(self.run("pg_ctl", &["-w", "promote"]));
    }

    fn options(&self, flags: &str) -> String {
        let (port, path) = (&self.port, self.folder.path().display());
        let files = format!("-c ssl_cert_file={path}/crt -c ssl_key_file={path}/key -c hba_file={path}/hba");
        // A crash ends only the server, so what it wrote is safe in the system's cache.
        format!("-p {port} -h 127.0.0.1 -k {path} {flags} {files} -c fsync=off")
    }

    /// With no goodbye to anyone, so that it must recover from its log.
    pub fn crash(&self) -> bool {
        self.run("pg_ctl", &["-w", "-m", "immediate", "stop"])
    }

    fn run(&self, program: &str, args: &[&str]) -> bool {
        let mut command = Command::new("env");
        command.args(["runuser", "-u", "postgres", "--"].iter().filter(|_| self.is_root));
        command.arg(format!("{}/{program}", self.programs)).args(["-D", "data"]).args(args);
        command.current_dir(&self.folder).stdout(Stdio::null()).status().unwrap().success()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}

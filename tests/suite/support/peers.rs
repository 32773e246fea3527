//! Servers on loopback besides the shop: one that records what it gets, a proxy that drops replies, and Mailpit.

use std::process::Stdio;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Response;
use serde_json::Value;
use tokio::io::{AsyncReadExt, copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use super::{Server, outside, until};

#[derive(Clone, Debug)]
pub struct Heard {
    /// `POST /refunds`
    pub route: String,
    pub headers: HeaderMap,
    pub body: String,
    pub bytes: Vec<u8>,
}

impl Heard {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Listener {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub fn response(status: u16, headers: &[(&str, &str)], body: impl Into<axum::body::Body>) -> Response {
    let mut response = Response::builder().status(StatusCode::from_u16(status).unwrap());
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    response.body(body.into()).unwrap()
}

impl Listener {
    /// `answer` gets the request, and those before it.
    pub async fn answering(answer: impl Fn(&Heard, &[Heard]) -> (u16, Value) + Send + Sync + 'static) -> Listener {
        Listener::responding(move |request, earlier| {
            let (status, body) = answer(request, earlier);
            response(status, &[("content-type", "application/json")], body.to_string())
        })
        .await
    }

    /// The same for replies with headers of their own, or a body that is no JSON.
    pub async fn responding(respond: impl Fn(&Heard, &[Heard]) -> Response + Send + Sync + 'static) -> Listener {
        let ((listener, url), heard, respond) =
            (listen().await, Arc::<Mutex<Vec<Heard>>>::default(), Arc::new(respond));
        let log = heard.clone();
        let handle = move |method: Method, uri: Uri, headers, bytes: axum::body::Bytes| {
            let (body, bytes) = (String::from_utf8_lossy(&bytes).into(), bytes.to_vec());
            let (request, mut log) =
                (Heard { route: format!("{method} {uri}"), headers, body, bytes }, log.lock().unwrap());
            let response = respond(&request, &log);
            log.push(request);
            std::future::ready(response)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Listener { url, heard }
    }

    /// The requests whose route starts with `route`.
    pub fn heard(&self, route: &str) -> Vec<Heard> {
        self.heard.lock().unwrap().iter().filter(|heard| heard.route.starts_with(route)).cloned().collect()
    }
}

/// Passes reads on. Passes each write on too, and hangs up as soon as the server begins to answer it.
pub async fn drop_replies(server: &str) -> (String, Arc<AtomicUsize>) {
    let ((listener, url), dropped) = (listen().await, Arc::new(AtomicUsize::new(0)));
    let (count, address) = (dropped.clone(), server.trim_start_matches("http://").to_owned());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut server, mut first) = (TcpStream::connect(&address).await.unwrap(), [0]);
            client.peek(&mut first).await.unwrap();
            if &first == b"G" {
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
                continue;
            }
            let (mut replies, mut requests) = server.split();
            tokio::select! {
                _ = copy(&mut client, &mut requests) => {}
                _ = replies.read_u8() => drop(count.fetch_add(1, SeqCst)),
            }
        }
    });
    (url, dropped)
}

/// A loopback address that nothing listens on just now.
pub async fn free_address() -> String {
    listen().await.1.replace("http://", "")
}

pub async fn mailpit(folder: &std::path::Path) -> Option<Server> {
    mailpit_with(folder, "127.0.0.1:0", &[]).await
}

pub async fn mailpit_with(folder: &std::path::Path, smtp: &str, flags: &[&str]) -> Option<Server> {
    let program = outside("INDOUBT_TEST_MAILPIT", "the tests of Mailpit pass without running")?;
    let (address, mut command) = (free_address().await, Command::new(program));
    command.args(flags).args(["--listen", &address, "--smtp", smtp, "--disable-version-check", "--database"]);
    let process = command.arg(folder.join("mail.db")).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let server = Server { url: format!("http://{address}"), token: "none".into(), process };
    until("Mailpit listens", async || server.request("GET /readyz").send().await.is_ok()).await;
    Some(server)
}

/// A private CA's certificate as PEM, and a certificate for 127.0.0.1 with its key.
pub fn certified() -> (String, rcgen::Certificate, rcgen::KeyPair) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "a private CA");
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    (authority.pem(), certificate, key)
}

//! A wire between a process and a server, on which a test decides what becomes of each request.

use std::sync::Arc;

use indoubt::store::Location;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

pub enum Fate {
    Arrives,
    /// Nothing more is passed on, and the connection stays open.
    GoesSilent,
    IsCut,
    /// It arrives, and the connection is cut in place of its reply.
    LosesItsReply,
}

/// Whether a request writes events. Each commit has one such request.
pub fn writes_events(request: &str) -> bool {
    request.contains("\"caused_by\"")
}

/// The store at `url`, as it is reached through the relay.
pub async fn relay(url: &str, fate_of: impl Fn(&str) -> Fate + Send + Sync + 'static) -> Location {
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let relayed = url.replace(&server, &relay_to(server.clone(), fate_of).await);
    Location::parse(&format!("{relayed}&sslmode=disable")).unwrap()
}

/// Returns the address at which `server` is reached through the relay.
pub async fn relay_to(server: String, fate_of: impl Fn(&str) -> Fate + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let fate_of = Arc::new(fate_of);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (server, fate_of) = (TcpStream::connect(&server).await.unwrap(), fate_of.clone());
            tokio::spawn(async move { carry(client, server, &*fate_of).await });
        }
    });
    address
}

async fn carry(mut client: TcpStream, mut server: TcpStream, fate_of: &impl Fn(&str) -> Fate) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 18], vec![0; 1 << 16]);
    let mut passes_replies = true;
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                match fate_of(&String::from_utf8_lossy(request)) {
                    _ if request.is_empty() => return Ok(()),
                    Fate::IsCut => return Ok(()),
                    Fate::GoesSilent => std::future::pending().await,
                    Fate::LosesItsReply => passes_replies = false,
                    Fate::Arrives => {}
                }
                server.write_all(request).await?;
            }
            length = server.read(&mut reply) => match length? {
                length @ 1.. if passes_replies => client.write_all(&reply[..length]).await?,
                _ => return Ok(()),
            }
        }
    }
}

//! Hints that the store has changed, so that other processes need not poll fast.
//!
//! Processes that share a SQLite file each bind a datagram socket in a private folder. On
//! PostgreSQL the hint is a NOTIFY, sent outside the transaction because it takes a global lock.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::time::Instant;

use tokio::net::UnixDatagram;
use tokio::sync::{Notify, broadcast, watch};
use tokio::task::JoinHandle;

use super::connect::Location;
use super::pool::Pool;
use super::sql::{sql, text};
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::RunId;

const CHANNEL: &str = "indoubt";
/// Hints in a burst are merged into one for each pause. Each hint makes other processes query the store, so the pause
/// grows while the burst lasts.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How often to wake when hints cannot be received.
const WITHOUT_HINTS: Duration = Duration::from_millis(200);

#[derive(Clone)]
enum Medium {
    Sockets { folder: PathBuf, store: PathBuf },
    Notify { pool: Pool },
}

/// Where hints go in this process.
#[derive(Clone)]
struct Local {
    /// Tells this process's own hints from those of others.
    name: String,
    all: watch::Sender<()>,
    /// The same without the commits that give no worker anything new to do.
    work: watch::Sender<()>,
    /// A run that this process has brought to a new state, or `None` for whatever else.
    news: broadcast::Sender<Option<Arc<Run>>>,
}

impl Local {
    fn anything(&self) {
        self.all.send_replace(());
        self.work.send_replace(());
        let _ = self.news.send(None);
    }
}

pub struct News {
    all: broadcast::Receiver<Option<Arc<Run>>>,
    of: Option<RunId>,
}

impl News {
    /// The run as this process has committed it. `None` if anything may have changed, and the store must be asked.
    pub async fn next(&mut self) -> Option<Arc<Run>> {
        loop {
            match self.all.recv().await {
                Ok(Some(run)) if Some(run.id) == self.of => return Some(run),
                Ok(Some(_)) => {}
                // One look at the store answers all that has come so far.
                Ok(None) | Err(_) => {
                    self.all = self.all.resubscribe();
                    return None;
                }
            }
        }
    }
}

pub struct Wake {
    local: Local,
    medium: Medium,
    pending: Arc<Notify>,
    /// Cuts a long pause short.
    urgent: Arc<Notify>,
    announced: AtomicBool,
    announcer: JoinHandle<()>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

impl Wake {
    pub fn new(location: &Location, pool: Pool) -> Wake {
        let medium = match location {
            Location::Postgres(_) => Medium::Notify { pool },
            Location::Sqlite(path) => {
                let store = path.canonicalize().unwrap_or_else(|_| path.clone());
                let name = Digest::of(&[store.as_os_str().as_encoded_bytes()]).to_string();
                // Not in the home: a socket's path must be short, and a socket breaks a copy of its folder.
                Medium::Sockets { folder: std::env::temp_dir().join(format!("indoubt-{}", &name[..16])), store }
            }
        };
        let pending = Arc::new(Notify::new());
        let name = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0).to_string();
        let local = Local {
            name: name.clone(),
            all: watch::Sender::new(()),
            work: watch::Sender::new(()),
            news: broadcast::Sender::new(256),
        };
        let others = medium.clone();
        let due = pending.clone();
        let urgent = Arc::new(Notify::new());
        let hurried = urgent.clone();
        let announcer = tokio::spawn(async move {
            let mut burst_began = Instant::now();
            loop {
                let quiet_since = Instant::now();
                due.notified().await;
                if quiet_since.elapsed() > LONGEST_PAUSE {
                    burst_began = Instant::now();
                }
                others.tell(&name).await;
                tokio::time::sleep(SHORTEST_PAUSE).await;
                let longer = (burst_began.elapsed() / 10).min(LONGEST_PAUSE).saturating_sub(SHORTEST_PAUSE);
                let _ = tokio::time::timeout(longer, hurried.notified()).await;
            }
        });
        Wake { local, medium, pending, urgent, announced: false.into(), announcer, listener: Mutex::default() }
    }

    pub fn announce(&self) {
        self.local.anything();
        self.announce_commit([], false);
        self.hurry();
    }

    /// For a change that another process may be waiting to act on.
    pub fn hurry(&self) {
        self.urgent.notify_one();
    }

    pub fn announce_commit(&self, moved: impl IntoIterator<Item = Arc<Run>>, gives_work: bool) {
        self.local.all.send_replace(());
        if gives_work {
            self.local.work.send_replace(());
        }
        moved.into_iter().for_each(|run| drop(self.local.news.send(Some(run))));
        self.announced.store(true, Ordering::Relaxed);
        self.pending.notify_one();
    }

    fn listening(&self) -> &Local {
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        listener.get_or_insert_with(|| tokio::spawn(self.medium.clone().listen(self.local.clone())));
        &self.local
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.listening().all.subscribe()
    }

    pub fn subscribe_to_work(&self) -> watch::Receiver<()> {
        self.listening().work.subscribe()
    }

    pub fn news_of(&self, run: Option<RunId>) -> News {
        News { all: self.listening().news.subscribe(), of: run }
    }

    /// Sends a last hint, since a short command may end before the announcer's turn.
    pub async fn close(&self) {
        self.announcer.abort();
        let listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(listener) = listener {
            listener.abort();
            let _ = listener.await;
        }
        if self.announced.load(Ordering::Relaxed) {
            self.medium.tell(&self.local.name).await;
        }
    }
}

impl Drop for Wake {
    fn drop(&mut self) {
        self.announcer.abort();
        self.listener.get_mut().unwrap_or_else(PoisonError::into_inner).iter().for_each(JoinHandle::abort);
    }
}

impl Medium {
    async fn tell(&self, from: &str) {
        match self {
            Medium::Notify { pool } => drop(sql("SELECT pg_notify(?, ?)", [text(CHANNEL), text(from)]).run(pool).await),
            Medium::Sockets { folder, store } => drop(tell_sockets(folder, store, from)),
        }
    }

    async fn listen(self, local: Local) {
        loop {
            match &self {
                Medium::Notify { pool } => drop(hear_notifications(pool, &local).await),
                Medium::Sockets { folder, store } => drop(hear_datagrams(folder, store, &local).await),
            }
            local.anything();
            tokio::time::sleep(WITHOUT_HINTS).await;
        }
    }
}

/// The temporary folder is shared, so ours is used only if it belongs to the store's owner.
fn require_ours(folder: &Path, store: &Path) -> std::io::Result<()> {
    let folder = folder.symlink_metadata()?;
    let store = store.metadata()?;
    if folder.is_dir() && folder.uid() == store.uid() {
        Ok(())
    } else {
        Err(std::io::ErrorKind::PermissionDenied.into())
    }
}

fn tell_sockets(folder: &Path, store: &Path, from: &str) -> std::io::Result<()> {
    require_ours(folder, store)?;
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    for path in std::fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|it| !it.ends_with(from)) {
        if socket.send_to(b"!", &path).is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused) {
            // Its process was killed.
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

/// Removes a folder when dropped, if it is empty by then.
struct Tidy<'a>(&'a Path);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(self.0);
    }
}

async fn hear_datagrams(folder: &Path, store: &Path, local: &Local) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let _tidy = Tidy(folder);
    require_ours(folder, store)?;
    let socket =
        tempfile::Builder::new().prefix(&local.name).rand_bytes(0).make_in(folder, |path| UnixDatagram::bind(path))?;
    loop {
        local.anything();
        socket.as_file().recv(&mut [0]).await?;
    }
}

async fn hear_notifications(pool: &Pool, local: &Local) -> sqlx::Result<()> {
    let Pool::Postgres(pool) = pool else { return Ok(()) };
    if pool.is_pooled {
        return Ok(());
    }
    let mut listener = pool.listener().await?;
    listener.listen(CHANNEL).await?;
    loop {
        local.anything();
        while listener.try_recv().await?.is_some_and(|hint| hint.payload() == local.name) {}
    }
}

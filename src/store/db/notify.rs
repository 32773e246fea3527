//! Hints that the store has changed, so that other processes need not poll fast.
//!
//! Processes that share a SQLite file each bind a datagram socket in a private folder. On
//! PostgreSQL the hint is a NOTIFY, sent outside the transaction because it takes a global lock.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::net::UnixDatagram;
use tokio::sync::{Notify, broadcast, watch};
use tokio::task::JoinHandle;

use super::connect::Location;
use super::hints::{Hint, LeasedRun, Local, News};
use super::pool::Pool;
use super::sql::{sql, text};
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::digest::to_json;
use crate::domain::value::ids::RunId;

const CHANNEL: &str = "indoubt";
/// macOS takes no longer one.
const LONGEST_DATAGRAM: usize = 2048;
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

/// What a commit of this process has done.
#[derive(Default)]
pub struct Committed {
    /// The runs that it has brought to a new state.
    pub moved: Vec<Arc<Run>>,
    pub leased: Vec<LeasedRun>,
    /// Whether this process's worker should look for work, beyond the runs that are `leased`.
    pub gives_work: bool,
    /// Whether another process may be waiting to act on it.
    pub concerns_others: bool,
}

pub struct Wake {
    local: Local,
    medium: Medium,
    /// What the others have yet to be told.
    untold: Arc<Mutex<Option<Hint>>>,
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
        let local = Local::named(name.clone());
        let untold = Arc::new(Mutex::new(None::<Hint>));
        let to_tell = untold.clone();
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
                let hint = to_tell.lock().unwrap_or_else(PoisonError::into_inner).take();
                if let Some(hint) = hint {
                    others.tell(hint.sent_by(&name)).await;
                }
                tokio::time::sleep(SHORTEST_PAUSE).await;
                let longer = (burst_began.elapsed() / 10).min(LONGEST_PAUSE).saturating_sub(SHORTEST_PAUSE);
                let _ = tokio::time::timeout(longer, hurried.notified()).await;
            }
        });
        Wake { local, medium, untold, pending, urgent, announced: false.into(), announcer, listener: Mutex::default() }
    }

    /// For a change that is no commit of events.
    pub fn announce(&self) {
        self.local.anything();
        self.tell_others([], true);
    }

    pub fn announce_commit(&self, Committed { moved, leased, gives_work, concerns_others }: Committed) {
        self.local.all.send_replace(());
        if gives_work {
            self.local.work.send_replace(());
        }
        leased.into_iter().for_each(|run| drop(self.local.leased.send(run)));
        self.tell_others(moved.iter().map(|run| run.id), concerns_others);
        moved.into_iter().for_each(|run| self.local.moved(run));
    }

    fn tell_others(&self, moved: impl IntoIterator<Item = RunId>, is_urgent: bool) {
        self.untold.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default().add(moved, is_urgent);
        self.announced.store(true, Ordering::Relaxed);
        self.pending.notify_one();
        if is_urgent {
            self.urgent.notify_one();
        }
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

    pub fn leased_runs(&self) -> broadcast::Receiver<LeasedRun> {
        self.local.leased.subscribe()
    }

    pub fn news(&self) -> News {
        self.listening().news()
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
            self.medium.tell(Hint::of_anything(&self.local.name)).await;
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
    async fn tell(&self, hint: Hint) {
        let message = to_json(&hint);
        match self {
            Medium::Notify { pool } => {
                drop(sql("SELECT pg_notify(?, ?)", [text(CHANNEL), text(message)]).run(pool).await)
            }
            Medium::Sockets { folder, store } => drop(tell_sockets(folder, store, &hint.from, &message)),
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

fn tell_sockets(folder: &Path, store: &Path, from: &str, message: &str) -> std::io::Result<()> {
    require_ours(folder, store)?;
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    for path in std::fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|it| !it.ends_with(from)) {
        if socket
            .send_to(message.as_bytes(), &path)
            .is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
        {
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
    local.anything();
    let mut message = [0; LONGEST_DATAGRAM];
    loop {
        let length = socket.as_file().recv(&mut message).await?;
        local.hear(&message[..length]);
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
        // It gives nothing once it has lost its connection, and hints with that.
        while let Some(hint) = listener.try_recv().await? {
            local.hear(hint.payload().as_bytes());
        }
    }
}

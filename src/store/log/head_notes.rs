//! Each chain's newest head that a process of this home has committed, kept in files outside the store.
//!
//! A store that lacks a noted head has been rolled back. Anchors show that too, but only every few minutes.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::domain::log::chain::Chain;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::time::Time;
use crate::tasks::offload;

/// A note is padded to one sector and written in place, so it is never half written and a full disk does not stop it.
const NOTE_BYTES: usize = 512;
const LOCK_WITHIN: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadNote {
    pub chain: Chain,
    pub seq: i64,
    pub hash: Digest,
    pub noted_at: Time,
}

/// What became of a [`HeadNotes::replace`].
pub(super) enum Replaced {
    Done,
    /// Another process has changed the note to this.
    Overtaken(Option<HeadNote>),
}

#[derive(Clone)]
pub struct HeadNotes {
    folder: PathBuf,
}

impl HeadNotes {
    pub fn in_folder(folder: PathBuf) -> HeadNotes {
        HeadNotes { folder }
    }

    pub fn of(&self, chain: &Chain) -> Result<Option<HeadNote>> {
        read_locked(&self.path_of(chain))
    }

    pub fn all(&self) -> Result<Vec<HeadNote>> {
        let entries = match self.folder.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| unusable(&self.folder, &error))?,
        };
        let mut notes = Vec::new();
        for entry in entries {
            let path = entry.map_err(|error| unusable(&self.folder, &error))?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                notes.extend(read_locked(&path)?);
            }
        }
        notes.sort_by(|a, b| a.chain.cmp(&b.chain));
        Ok(notes)
    }

    /// For a head whose loss is on record, so that its chain can be noted again.
    pub fn forget(&self, note: &HeadNote) -> Result<()> {
        self.replace(&note.chain, Some(note), None).map(drop)
    }

    /// Fails unless the chain's note could be written.
    pub(super) fn require_writable(&self, chain: &Chain) -> Result<()> {
        self.open(chain).map(drop)
    }

    /// Puts `new` in the place of the chain's note, if that is still `expected`.
    pub(super) fn replace(
        &self,
        chain: &Chain,
        expected: Option<&HeadNote>,
        new: Option<&HeadNote>,
    ) -> Result<Replaced> {
        let path = self.path_of(chain);
        let file = self.open(chain)?;
        let failed = |error| unusable(&path, &error);
        wait_briefly_for(|| file.try_lock()).map_err(failed)?;
        let found = read(&file, &path)?;
        if found.as_ref() != expected {
            return Ok(Replaced::Overtaken(found));
        }
        file.write_all_at(format!("{:NOTE_BYTES$}", to_json(&new)).as_bytes(), 0).map_err(failed)?;
        if found.is_none() {
            // The file may be new. If its size reached the disk without its text, it could not be read.
            let sync_folder = |folder: &Path| File::open(folder)?.sync_all();
            let sync = || file.sync_all().and_then(|()| self.folder.ancestors().take(2).try_for_each(sync_folder));
            offload::blocking(sync).map_err(failed)?;
        }
        Ok(Replaced::Done)
    }

    /// Returns once the chain's note would outlast a loss of power.
    pub(super) fn sync(&self, chain: &Chain) -> Result<()> {
        self.open(chain)?.sync_data().map_err(|error| unusable(&self.path_of(chain), &error))
    }

    fn open(&self, chain: &Chain) -> Result<File> {
        let path = self.path_of(chain);
        let open = || OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        let make_folder = || DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        open().or_else(|_| make_folder().and_then(|()| open())).map_err(|error| unusable(&path, &error))
    }

    /// Named by a digest, since two tenants' names may differ only in case.
    fn path_of(&self, chain: &Chain) -> PathBuf {
        self.folder.join(format!("{}.json", Digest::of(&[chain.to_string().as_bytes()])))
    }
}

fn read_locked(path: &Path) -> Result<Option<HeadNote>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.map_err(|error| unusable(path, &error))?,
    };
    wait_briefly_for(|| file.try_lock_shared()).map_err(|error| unusable(path, &error))?;
    read(&file, path)
}

/// A lock is held for microseconds, unless its process has stalled. That must not stop the others, so they go on without
/// it. At worst the stalled process later writes an older head, which the next commit replaces.
fn wait_briefly_for(lock: impl Fn() -> Result<(), TryLockError>) -> std::io::Result<()> {
    let began = Instant::now();
    loop {
        match lock() {
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WITHIN => {
                offload::blocking(|| std::thread::sleep(Duration::from_micros(100)))
            }
            Ok(()) | Err(TryLockError::WouldBlock) => return Ok(()),
        }
    }
}

fn read(mut file: &File, path: &Path) -> Result<Option<HeadNote>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|error| unusable(path, &error))?;
    if bytes.is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(&bytes).map_err(|error| {
        Kind::Damaged
            .because(format!("{} is not a note of a chain's head: {error}", path.display()))
            .hint("Nothing is sent without it. If the store has lost nothing, delete the file.")
    })
}

fn unusable(path: &Path, error: &std::io::Error) -> Error {
    Kind::Unavailable.because(format!("cannot use {}: {error}", path.display()))
}

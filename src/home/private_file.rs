//! Writes files that only their owner can read.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::domain::value::error::{Kind, Result};
use crate::tasks::offload;

/// Replaces a file in one move.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let write = || {
        private_folder(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        std::fs::File::open(folder)?.sync_all()
    };
    offload::blocking(write)
        .map_err(|error| Kind::Unavailable.because(format!("cannot write {}: {error}", path.display())))
}

pub fn private_folder(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

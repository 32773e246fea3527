//! Where a store is, and how to connect to it.

use super::postgres_pool;
use std::fmt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::pool::Pool;
use super::postgres_url::PostgresUrl;
use super::sql::sql;
use super::sqlite;
use crate::domain::value::error::{Error, Kind, Result};

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Location {
    /// A `postgres://` URL, a `sqlite:` URL or a file's path.
    pub fn parse(text: &str) -> Result<Location> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Location::Postgres(text.to_owned())),
            Some(("sqlite", path)) => Ok(Location::Sqlite(path.into())),
            Some((scheme, _)) => Err(Kind::Usage
                .because(format!("`{scheme}://` is not a kind of store"))
                .hint("Give a postgres:// URL, or the path of a SQLite file.")),
            None => Ok(Location::Sqlite(text.strip_prefix("sqlite:").unwrap_or(text).into())),
        }
    }

    /// As it can be given again from any folder, with its password.
    pub fn in_full(&self) -> String {
        match self {
            Location::Sqlite(path) => std::path::absolute(path).unwrap_or_else(|_| path.clone()).display().to_string(),
            Location::Postgres(url) => url.clone(),
        }
    }

    /// A warning, if it is reached over a network with no check of who answers.
    pub fn unprotected(&self) -> Option<&'static str> {
        let Location::Postgres(url) = self else { return None };
        let is_unprotected = PostgresUrl::parse(url).ok()?.is_unprotected();
        is_unprotected.then_some("the store's server is not verified: set sslmode=verify-full in its URL")
    }

    /// Pools for reading and for writing.
    pub(in crate::store) async fn connect(&self, create: bool) -> Result<(Pool, Pool)> {
        let cannot = |error: Error| {
            let hint = error.hint.clone().unwrap_or("Check --store.".into());
            error.within(format!("cannot open {self}")).hint(hint)
        };
        match self {
            Location::Sqlite(path) => {
                self.require_file(path, create)?;
                let [readers, writers] = sqlite::Pool::pair(path).map(Pool::Sqlite);
                match sql("SELECT COUNT(*) FROM sqlite_master", []).run(&readers).await {
                    Err(error) if error.cause.contains("not a database") => Err(self.not_a_store()),
                    tried => tried.map(|_| (readers, writers)).map_err(cannot),
                }
            }
            Location::Postgres(url) => {
                let options = PostgresUrl::parse(url).and_then(|url| url.connect_options()).map_err(cannot)?;
                let [readers, writers] = postgres_pool::Pool::pair(options, create).await.map_err(cannot)?;
                Ok((Pool::Postgres(readers), Pool::Postgres(writers)))
            }
        }
    }

    fn require_file(&self, path: &Path, create: bool) -> Result<()> {
        if path.is_file() {
            return Ok(());
        }
        if create { self.make_file(path) } else { Err(self.not_set_up()) }
    }

    pub(super) fn make_file(&self, path: &Path) -> Result<()> {
        let made = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
        made.map(drop).map_err(|error| Kind::Unavailable.because(format!("cannot make {self}: {error}")))
    }

    pub fn not_set_up(&self) -> Error {
        Kind::NotFound
            .because(format!("there is no indoubt store at {self}"))
            .hint("Run `indoubt init` to make one, pass --home or --store, or try `indoubt demo`.")
    }

    pub(super) fn not_a_store(&self) -> Error {
        Kind::Invalid
            .because(format!("{self} is not an indoubt store"))
            .hint("It was left as it is. Check --home and --store.")
    }
}

/// Without the password or any other part that may be secret.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Sqlite(path) => path.display().fmt(f),
            Location::Postgres(url) => {
                // An `@` may stand in the query as well as after the login, and a `?` in a password that was not escaped.
                let (before_query, query) = url.split_once('?').unwrap_or((url, ""));
                let place = match before_query.rsplit_once('@') {
                    Some((_, place)) => place,
                    None if query.contains('@') => "…",
                    None => before_query.split_once("://").map_or("", |(_, place)| place),
                };
                write!(f, "postgres://{place}")
            }
        }
    }
}

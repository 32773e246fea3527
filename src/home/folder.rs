//! Where each file lies in a home, and how it is read and written.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::key_file::KeyFile;
use super::{OperatorKey, StoredKey, private_folder, write_whole};
use crate::domain::log::chain::PublicKey;
use crate::domain::value::clock::Rng;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::time::Span;

const SETTINGS: &str = "settings.toml";
const INSTALLATION_KEYS: &str = "keys/installation.key";
const SERVER_AUTHORITIES: &str = "server-ca.pem";
const INSTALLATION_PUBLIC: &str = "keys/installation.pub";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Who acts when `--as` is not given.
    pub operator: Option<Name>,
    /// The store when `--store` is not given.
    pub store: Option<String>,
    /// The address of the team's `serve`, in a home that has no store.
    pub server: Option<String>,
    pub theme: Option<String>,
    pub bell: Option<bool>,
    pub notify: Option<bool>,
    pub mouse: Option<bool>,
    pub take_back_within: Option<String>,
    /// A folder or a URL that gets each anchor, besides `anchors` in the home.
    pub anchor_to: Option<String>,
    pub anchor_every: Option<String>,
    pub archive_to: Option<PathBuf>,
    /// The workbench's keys, by the names of their commands.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, Spanned<KeyList>>,
}

const USUAL_TAKE_BACK: Span = Span::seconds(5);
/// A decision that waits is only in memory, and colleagues do not know of it.
const LONGEST_TAKE_BACK: Span = Span::minutes(1);

impl Settings {
    /// How long the workbench keeps a decision that sends something for good.
    pub fn take_back_delay(&self) -> Result<Span> {
        let refusal = |why: String| Kind::Invalid.because(format!("`take_back_within` in settings.toml: {why}"));
        let delay = self.take_back_within.as_deref().map_or(Ok(USUAL_TAKE_BACK), str::parse).map_err(refusal)?;
        if delay > LONGEST_TAKE_BACK {
            return Err(refusal(format!("it can be at most {LONGEST_TAKE_BACK}")));
        }
        Ok(delay)
    }
}

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `path`, or else the platform's data folder.
    pub fn at(path: Option<PathBuf>) -> Result<Home> {
        let path = path.or_else(|| Some(dirs::data_dir()?.join("indoubt")));
        path.map(Home).ok_or_else(|| Kind::Usage.because("this account has no data folder").hint("Pass --home DIR."))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn store_file(&self) -> PathBuf {
        self.0.join("store.db")
    }

    pub fn contract_file(&self) -> PathBuf {
        self.0.join("indoubt.toml")
    }

    pub fn archive_folder(&self) -> Result<PathBuf> {
        Ok(self.0.join(self.settings()?.archive_to.unwrap_or("archive".into())))
    }

    pub fn heads_folder(&self) -> PathBuf {
        self.path().join("heads")
    }

    pub fn themes_folder(&self) -> PathBuf {
        self.0.join("themes")
    }

    /// Where the workbench logs, since it has the terminal.
    pub fn log_file(&self) -> std::io::Result<std::fs::File> {
        std::fs::File::options().create(true).append(true).mode(0o600).open(self.0.join("workbench.log"))
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self.read_toml(SETTINGS)?.unwrap_or_default())
    }

    /// The `[keys]` of the settings: for each command, its line in the file and its keys as they are written.
    pub fn own_keys(&self) -> Result<Vec<(String, usize, Vec<String>)>> {
        let text = self.read(SETTINGS)?.unwrap_or_default();
        let entries = self.settings()?.keys.into_iter().map(|(command, keys)| {
            let line = line_at(&text, keys.span().start);
            match keys.into_inner() {
                KeyList::Words(words) => (command, line, words.split_whitespace().map(Into::into).collect()),
                KeyList::List(keys) => (command, line, keys),
            }
        });
        Ok(entries.collect())
    }

    pub fn save_settings(&self, settings: &Settings) -> Result<()> {
        self.write_toml(SETTINGS, settings)
    }

    pub(super) fn key_file(&self) -> Result<Option<KeyFile>> {
        self.read_toml(INSTALLATION_KEYS)
    }

    pub(super) fn save_key_file(&self, keys: &KeyFile) -> Result<()> {
        self.write_toml(INSTALLATION_KEYS, keys)
    }

    /// The key that this home expects the directory to be signed with.
    pub fn pinned(&self) -> Result<Option<PublicKey>> {
        let key = self.read(INSTALLATION_PUBLIC)?.map(|text| text.parse::<PublicKey>());
        key.transpose().map_err(|error| error.within(self.0.join(INSTALLATION_PUBLIC).display()))
    }

    pub fn pin(&self, key: PublicKey) -> Result<()> {
        self.write(INSTALLATION_PUBLIC, &format!("{key}\n"))
    }

    /// The CAs that alone may vouch for the team's server, as PEM.
    pub fn server_authorities(&self) -> Result<Option<String>> {
        self.read(SERVER_AUTHORITIES)
    }

    pub fn save_server_authorities(&self, pem: &str) -> Result<()> {
        self.write(SERVER_AUTHORITIES, pem)
    }

    pub fn operator_key(&self, name: &Name) -> Result<Option<StoredKey>> {
        self.read_toml(&operator_file(name))
    }

    /// The operators whose keys lie in this home.
    pub fn operators(&self) -> Vec<Name> {
        let files = self.0.join("keys/operators").read_dir().into_iter().flatten().flatten();
        let name = |file: std::fs::DirEntry| file.file_name().to_str()?.strip_suffix(".key")?.parse().ok();
        let mut names: Vec<Name> = files.filter_map(name).collect();
        names.sort();
        names
    }

    pub fn operator_key_or_new(&self, name: &Name, rng: &dyn Rng) -> Result<StoredKey> {
        if let Some(key) = self.operator_key(name)? {
            return Ok(key);
        }
        let key = StoredKey::Bare(OperatorKey::generate(rng));
        self.save_operator_key(name, &key).map(|()| key)
    }

    pub fn save_operator_key(&self, name: &Name, key: &StoredKey) -> Result<()> {
        self.write_toml(&operator_file(name), key)
    }

    pub fn create(&self) -> Result<()> {
        private_folder(&self.0).map_err(|error| self.failed("make", "", &error))
    }

    /// Makes the folder, and keeps others who ask the same waiting until the result is dropped.
    pub fn take_turn(&self) -> Result<std::fs::File> {
        self.create()?;
        let locked = std::fs::File::open(&self.0).and_then(|folder| folder.lock().map(|()| folder));
        locked.map_err(|error| self.failed("lock", "", &error))
    }

    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        write_whole(&self.0.join(file), text.as_bytes())
    }

    fn write_toml(&self, file: &str, value: &impl Serialize) -> Result<()> {
        self.write(file, &toml::to_string(value).map_err(|error| self.failed("write", file, &error))?)
    }

    fn read(&self, file: &str) -> Result<Option<String>> {
        match std::fs::read_to_string(self.0.join(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some).map_err(|error| self.failed("read", file, &error)),
        }
    }

    fn read_toml<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        // The parser's full message would quote the line, which may hold a key.
        let parse = |text: String| {
            toml::from_str(&text).map_err(|error| {
                let line =
                    error.span().map(|span| format!("line {}: ", line_at(&text, span.start))).unwrap_or_default();
                self.failed("read", file, &format!("{line}{}", error.message()))
            })
        };
        self.read(file)?.map(parse).transpose()
    }

    fn failed(&self, verb: &str, file: &str, why: &dyn std::fmt::Display) -> Error {
        Kind::Unavailable.because(format!("cannot {verb} {}: {why}", self.0.join(file).display()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a command's keys are text, or a list of texts")]
pub enum KeyList {
    Words(String),
    List(Vec<String>),
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

fn operator_file(name: &Name) -> String {
    format!("keys/operators/{name}.key")
}

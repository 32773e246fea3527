//! Reads a PostgreSQL URL, and decides how its server is verified.
//!
//! Left to itself, sqlx falls back to clear text, ignores the parameters that it does not know, and ignores
//! `sslrootcert` in most modes.

use crate::domain::value::address::is_loopback;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::domain::value::error::{Error, Kind, Result};

const _: () = assert!(
    webpki_roots::TLS_SERVER_ROOTS.is_empty(),
    "without the patch in Cargo.toml, sqlx would trust public CAs beside `sslrootcert`"
);

const SUPPORTED: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];
/// Parameters that sqlx lacks, with the one value that describes what it does anyway.
const ALREADY_TRUE: [(&str, &str); 4] = [
    ("channel_binding", "disable"),
    ("client_encoding", "UTF8"),
    ("gssencmode", "disable"),
    ("target_session_attrs", "any"),
];
/// As `sslrootcert`, it stands for the operating system's CAs.
const SYSTEM: &str = "system";

pub struct PostgresUrl {
    options: PgConnectOptions,
    is_local: bool,
    mode: PgSslMode,
    /// `None` for the operating system's CAs.
    ca_file: Option<String>,
}

impl PostgresUrl {
    /// As in libpq, `PG*` variables give what the URL leaves out.
    pub fn parse(text: &str) -> Result<PostgresUrl> {
        let mut url = Url::parse(text).map_err(|error| malformed(&error.to_string()))?;
        if url.fragment().is_some() {
            return Err(malformed("it holds a `#`"));
        }
        let parameters = supported_parameters(&url)?;
        url.query_pairs_mut().clear().extend_pairs(&parameters);
        let options = PgConnectOptions::from_url(&url).map_err(|error| malformed(&error.to_string()))?;
        if options.get_host().contains(',') {
            return Err(malformed("it names several hosts"));
        }
        let setting = |name: &str, variable: &str| {
            let in_url = parameters.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
            in_url.or_else(|| std::env::var(variable).ok()).filter(|value| !value.is_empty())
        };
        let root_cert = setting("sslrootcert", "PGSSLROOTCERT");
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        let address = setting("hostaddr", "PGHOSTADDR");
        let is_local = is_socket || is_loopback(address.as_deref().unwrap_or(options.get_host()));
        let mode = match setting("sslmode", "PGSSLMODE") {
            // A server offers no TLS on a socket, and libpq ignores the mode there.
            _ if is_socket => PgSslMode::Disable,
            Some(asked) => mode_for(&asked, root_cert.as_deref())?,
            None if is_local && root_cert.is_none() => PgSslMode::Prefer,
            None => PgSslMode::VerifyFull,
        };
        let ca_file = root_cert.filter(|file| file != SYSTEM);
        Ok(PostgresUrl { options, is_local, mode, ca_file })
    }

    /// Whether the server is reached over a network with no check of who answers.
    pub fn is_unprotected(&self) -> bool {
        !self.is_local && !self.is_verified()
    }

    fn is_verified(&self) -> bool {
        matches!(self.mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull)
    }

    /// Reads the trusted certificates, if the server is to be verified.
    pub fn connect_options(&self) -> Result<PgConnectOptions> {
        let options = self.options.clone().ssl_mode(self.mode);
        if !self.is_verified() {
            return Ok(options);
        }
        let roots = match &self.ca_file {
            Some(file) => read_ca_file(file)?,
            None => system_roots(),
        };
        Ok(options.ssl_root_cert_from_pem(roots))
    }
}

/// Refuses any parameter that would have no effect. No error quotes a value, which may be a secret.
fn supported_parameters(url: &Url) -> Result<Vec<(String, String)>> {
    let mut parameters = Vec::new();
    for (key, value) in url.query_pairs() {
        // sqlx has spellings and parameters of its own.
        let key = match &*key {
            "ssl-mode" => "sslmode",
            "ssl-root-cert" | "ssl-ca" => "sslrootcert",
            "ssl-cert" => "sslcert",
            "ssl-key" => "sslkey",
            other => other,
        };
        let is_of_sqlx = key == "statement-cache-capacity" || (key.starts_with("options[") && key.ends_with(']'));
        if is_of_sqlx || SUPPORTED.contains(&key) {
            parameters.push((key.to_owned(), value.into_owned()));
            continue;
        }
        let hint = match ALREADY_TRUE.iter().find(|(name, _)| *name == key) {
            Some((_, only)) if value.eq_ignore_ascii_case(only) => continue,
            Some((_, only)) => format!("Remove it. indoubt always connects as with {key}={only}."),
            None => format!("Remove it. These are supported: {}.", SUPPORTED.join(", ")),
        };
        return Err(Kind::Invalid.because(format!("the URL's parameter `{key}` is not supported")).hint(hint));
    }
    Ok(parameters)
}

/// The mode in which sqlx does what libpq does for the `sslmode` that was asked for.
fn mode_for(asked: &str, root_cert: Option<&str>) -> Result<PgSslMode> {
    let refuse = |why: &str, hint: &str| Err(Kind::Invalid.because(format!("sslmode={asked} {why}")).hint(hint));
    let Ok(mode) = asked.parse() else {
        return refuse("is no mode", "Give verify-full, verify-ca, require, prefer or disable.");
    };
    match (mode, root_cert) {
        (PgSslMode::Disable | PgSslMode::VerifyFull, _) => Ok(mode),
        (PgSslMode::Allow, _) => refuse("is not supported", "Give verify-full, or disable for clear text."),
        (PgSslMode::Prefer | PgSslMode::Require, None) => Ok(mode),
        (PgSslMode::Prefer, Some(_)) => refuse("would not use `sslrootcert`", "Give sslmode=verify-full."),
        (PgSslMode::Require | PgSslMode::VerifyCa, Some(file)) if file != SYSTEM => Ok(PgSslMode::VerifyCa),
        (PgSslMode::Require | PgSslMode::VerifyCa, _) => refuse(
            "with the system's CAs would accept anyone's certificate",
            "Give sslmode=verify-full, or name your own CA with sslrootcert=FILE.",
        ),
    }
}

fn read_ca_file(file: &str) -> Result<Vec<u8>> {
    let unusable = |why: String| {
        Kind::Invalid
            .because(format!("sslrootcert {file} {why}"))
            .hint("Name a PEM file with the certificate of the CA.")
    };
    let pem = std::fs::read(file).map_err(|error| unusable(format!("cannot be read: {error}")))?;
    if CertificateDer::pem_slice_iter(&pem).next().is_none() {
        return Err(unusable("holds no certificate".into()));
    }
    Ok(pem)
}

/// As PEM, and without those that rustls cannot use, since sqlx would fail on the first of them.
fn system_roots() -> Vec<u8> {
    let mut pem = String::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        let encoded = STANDARD.encode(&certificate);
        if RootCertStore::empty().add(certificate).is_ok() {
            pem += &format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        }
    }
    pem.into_bytes()
}

fn malformed(why: &str) -> Error {
    Kind::Invalid
        .because(format!("the URL cannot be used: {why}"))
        .hint("Write postgres://USER:PASSWORD@HOST:PORT/DATABASE with one host, and percent-encode the password.")
}

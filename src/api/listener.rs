//! Where `serve` listens, and with which certificate.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::domain::value::error::{Kind, Result};

/// What keeps tokens and cases from crossing a network in clear text.
pub enum Protection {
    /// Only a loopback address is listened on.
    None,
    Tls(TlsAcceptor),
    /// The admin says that a proxy in front provides TLS.
    Proxy,
}

pub struct Listener {
    pub socket: TcpListener,
    pub address: SocketAddr,
    pub(super) tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }
}

impl Protection {
    /// Both files are PEM, and `chain` begins with the server's own certificate.
    pub fn tls(chain: &Path, key: &Path) -> Result<Protection> {
        let unfit = |file: &Path, what: &str, why: &dyn std::fmt::Display| {
            Kind::Invalid.because(format!("cannot read {what} from {}: {why}", file.display()))
        };
        let certificates: Vec<_> = CertificateDer::pem_file_iter(chain)
            .and_then(Iterator::collect)
            .map_err(|error| unfit(chain, "a certificate", &error))?;
        if certificates.is_empty() {
            return Err(unfit(chain, "a certificate", &"it holds none in PEM"));
        }
        let private =
            PrivateKeyDer::from_pem_file(key).map_err(|error| unfit(key, "an unencrypted private key", &error))?;
        let versions =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions();
        let config = versions.and_then(|config| config.with_no_client_auth().with_single_cert(certificates, private));
        let config = config.map_err(|error| {
            Kind::Invalid.because(format!("{} cannot be used with {}: {error}", key.display(), chain.display()))
        })?;
        Ok(Protection::Tls(Arc::new(config).into()))
    }
}

pub async fn listen(address: &str, protection: Protection) -> Result<Listener> {
    let failed = |error| {
        Kind::Unavailable.because(format!("cannot listen on {address}: {error}")).hint("Choose another with --listen.")
    };
    let addresses: Vec<SocketAddr> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
    if matches!(protection, Protection::None) && !addresses.iter().all(|it| it.ip().to_canonical().is_loopback()) {
        return Err(Kind::Usage
            .because(format!("other machines can reach {address}, so tokens would cross the network in clear text"))
            .hint("Pass --tls-cert and --tls-key. If a proxy in front of it provides TLS, pass --behind-proxy."));
    }
    let socket = TcpListener::bind(addresses.as_slice()).await.map_err(failed)?;
    let tls = if let Protection::Tls(acceptor) = protection { Some(acceptor) } else { None };
    Ok(Listener { address: socket.local_addr().map_err(failed)?, socket, tls })
}

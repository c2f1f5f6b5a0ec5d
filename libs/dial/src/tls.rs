//! How far a server's certificate is checked, and which one the client shows.

use std::sync::{Arc, OnceLock};

use pkcs8::{EncryptedPrivateKeyInfoRef, LineEnding, SecretDocument};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlmoat_contract::types::Error;

/// The authorities that are trusted.
#[derive(Clone, PartialEq)]
pub enum Roots {
    /// The operating system's, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    System,
    /// The contents of a PEM file.
    Pem(Vec<u8>),
}

/// What is checked of the server's certificate.
#[derive(Clone, PartialEq)]
pub enum Verify {
    /// Nothing: the connection is private, but the server could be anyone.
    Nothing,
    /// That a trusted authority signed it.
    Authority(Roots),
    /// That too, and that it bears the host's name.
    Full(Roots),
}

/// A client's certificate chain and private key, each as the contents of a PEM file.
#[derive(Clone)]
pub struct Identity {
    /// The chain, starting with the client's own.
    pub certificate: Vec<u8>,
    /// The key, which must be [`unlocked`](Self::unlocked) if it is encrypted.
    pub key: Vec<u8>,
}

impl Identity {
    /// Decrypts a PKCS#8 key. One that is not encrypted stays as it is.
    pub fn unlocked(self, password: &str) -> Result<Self, String> {
        let text = String::from_utf8_lossy(&self.key);
        if !text.contains("ENCRYPTED") {
            return Ok(self);
        }
        let unknown = "the client's key is not PKCS#8 with AES; convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc";
        let (_, document) = SecretDocument::from_pem(text.trim()).map_err(|_| unknown)?;
        let encrypted = EncryptedPrivateKeyInfoRef::try_from(document.as_bytes()).map_err(|_| unknown)?;
        let plain = encrypted.decrypt(password).map_err(|_| "the password does not decrypt the client's key")?;
        let pem = plain.to_pem("PRIVATE KEY", LineEnding::LF).map_err(|_| unknown)?;
        Ok(Self { key: pem.as_bytes().into(), ..self })
    }
}

/// A client's TLS settings. Clones share the work of loading them.
#[derive(Clone)]
pub struct Tls {
    verify: Verify,
    identity: Option<Identity>,
    revocations: Option<Vec<u8>>,
    built: Arc<OnceLock<Arc<ClientConfig>>>,
}

impl Tls {
    /// Fails if a PEM file is unusable. The system's roots are slow to load, so they wait for the first connection.
    pub fn new(verify: Verify, identity: Option<Identity>) -> Result<Self, String> {
        Self::with_revocations(verify, identity, None)
    }

    /// `revocations` is the contents of a PEM file, with a current list from each authority in the server's chain.
    pub fn with_revocations(
        verify: Verify,
        identity: Option<Identity>,
        revocations: Option<Vec<u8>>,
    ) -> Result<Self, String> {
        let has_files = matches!(verify, Verify::Authority(Roots::Pem(_)) | Verify::Full(Roots::Pem(_)));
        let tls = Self { verify, identity, revocations, built: Arc::default() };
        if has_files || tls.identity.is_some() || tls.revocations.is_some() {
            tls.config().map_err(|error| error.reason().to_owned())?;
        }
        Ok(tls)
    }

    /// The same as rustls takes it.
    pub fn config(&self) -> Result<Arc<ClientConfig>, Error> {
        if let Some(config) = self.built.get() {
            return Ok(config.clone());
        }
        let config = self.build().map_err(Error::Unavailable)?;
        Ok(self.built.get_or_init(|| Arc::new(config)).clone())
    }

    fn build(&self) -> Result<ClientConfig, String> {
        let revocations = self.revocations.as_deref();
        let verifier = match &self.verify {
            Verify::Nothing if revocations.is_some() => {
                return Err("a revocation list needs an authority's certificate".into());
            }
            Verify::Nothing => any_certificate(),
            Verify::Authority(roots) => Arc::new(Verifier::new(Some(Trusted::load(roots, revocations)?), false)),
            Verify::Full(roots) => Arc::new(Verifier::new(Some(Trusted::load(roots, revocations)?), true)),
        };
        let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let Some(identity) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let chain = certificates(&identity.certificate).ok_or("the client's certificate is not a PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(&identity.key)
            .map_err(|_| "the client's key is not an unencrypted PEM private key")?;
        builder
            .with_client_auth_cert(chain, key)
            .map_err(|error| format!("the client's certificate is unusable: {error}"))
    }
}

/// Accepts any certificate, but still checks that the server holds its key.
pub fn any_certificate() -> Arc<dyn ServerCertVerifier> {
    Arc::new(Verifier::new(None, false))
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty())
}

#[derive(Debug)]
struct Trusted {
    store: RootCertStore,
    /// A self-signed server shows one of these itself, which rustls would refuse for being an authority.
    listed: Vec<CertificateDer<'static>>,
    /// rustls consults revocation lists only in a verifier of its own.
    revoking: Option<Arc<WebPkiServerVerifier>>,
}

impl Trusted {
    fn load(roots: &Roots, revocations: Option<&[u8]>) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        let mut listed = Vec::new();
        let if_none = match roots {
            Roots::System => {
                store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                "this system has no root certificates; install them, or name the authority's PEM file"
            }
            Roots::Pem(pem) => {
                listed = certificates(pem).unwrap_or_default();
                store.add_parsable_certificates(listed.clone());
                "the authority's file holds no PEM certificate"
            }
        };
        if store.is_empty() {
            return Err(if_none.into());
        }
        let revoking = revocations.map(|pem| revoking(&store, pem)).transpose()?;
        Ok(Self { store, listed, revoking })
    }
}

fn revoking(store: &RootCertStore, pem: &[u8]) -> Result<Arc<WebPkiServerVerifier>, String> {
    let lists = CertificateRevocationListDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if lists.is_empty() {
        return Err("the revocation file holds no PEM revocation list".into());
    }
    WebPkiServerVerifier::builder_with_provider(store.clone().into(), aws_lc_rs::default_provider().into())
        .with_crls(lists)
        .enforce_revocation_expiration()
        .build()
        .map_err(|error| format!("the revocation list is unusable: {error}"))
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(trusted: Option<Trusted>, checks_name: bool) -> Self {
        Self { trusted, checks_name, algorithms: aws_lc_rs::default_provider().signature_verification_algorithms }
    }
}

type Checked<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        let Some(Trusted { store, listed, revoking }) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, store, intermediates, now, self.algorithms.all) {
            // The dates are checked first, so an expired certificate never comes to this fault.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if listed.contains(certificate) => {}
            outcome => outcome?,
        }
        if let Some(revoking) = revoking {
            match revoking.verify_server_cert(certificate, intermediates, name, &[], now) {
                // It comes to the name only once the chain has passed.
                Ok(_)
                | Err(rustls::Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
                )) => {}
                Err(error) => return Err(error),
            }
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

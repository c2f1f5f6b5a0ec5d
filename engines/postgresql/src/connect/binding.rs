//! The `tls-server-end-point` channel binding of RFC 5929: a hash of the server's certificate.

use sha2::{Digest, Sha256, Sha384, Sha512};

/// The start of the object identifiers of RSA's signature algorithms, in DER: 1.2.840.113549.1.1.
const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01";
/// The same for ECDSA with SHA-2: 1.2.840.10045.4.3.
const ECDSA: &[u8] = b"\x2a\x86\x48\xce\x3d\x04\x03";

/// The hash is the one that the certificate is signed with, but at least SHA-256. None if that is not known.
pub(super) fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let (fields, _) = element(certificate)?;
    let (_signed_part, rest) = element(fields)?;
    let (algorithm, _) = element(rest)?;
    let (identifier, _) = element(algorithm)?;
    match identifier.split_last()? {
        (4 | 5 | 11, RSA) | (2, ECDSA) => Some(Sha256::digest(certificate).to_vec()),
        (12, RSA) | (3, ECDSA) => Some(Sha384::digest(certificate).to_vec()),
        (13, RSA) | (4, ECDSA) => Some(Sha512::digest(certificate).to_vec()),
        _ => None,
    }
}

/// The contents of the first DER element, and what follows it.
fn element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let [_tag, first, rest @ ..] = der else { return None };
    match *first {
        length @ 0..=0x7f => rest.split_at_checked(length.into()),
        width @ 0x81..=0x83 => {
            let (digits, rest) = rest.split_at_checked((width - 0x80).into())?;
            rest.split_at_checked(digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)))
        }
        _ => None,
    }
}

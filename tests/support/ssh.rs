//! A real OpenSSH on loopback.

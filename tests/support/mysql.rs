//! A real MySQL or MariaDB on loopback.

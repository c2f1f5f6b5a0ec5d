//! PostgreSQL, on real servers.

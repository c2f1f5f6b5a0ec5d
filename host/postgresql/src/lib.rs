//! sqlmoat's PostgreSQL client.
